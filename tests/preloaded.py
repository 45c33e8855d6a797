"""Importing this module does, once, the slow part of starting any command."""

import gc
from importlib import import_module

import torch
from fairseq.dataclass import utils

from kibitz.sentiment import load_labeller
from tests.quick_config import quick_compose

for name in (
    "av",
    "openpyxl",
    "scipy.stats",
    "torch._dynamo",
    "sklearn.linear_model",
    "kibitz.plugins",
    "kibitz.cli.main",
    "kibitz.evaluation.protocol",
):
    import_module(name)

utils.compose = quick_compose
load_labeller(None)
if not torch.cuda.is_available():  # each update would also note a traceback for every absent GPU
    torch.manual_seed = lambda seed: torch.default_generator.manual_seed(int(seed))
gc.freeze()  # or each collection would visit, and in a fork copy, half a million objects
