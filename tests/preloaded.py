"""Importing this module does, once, the slow part of starting any command."""

import gc
from argparse import Namespace
from importlib import import_module

import torch
from fairseq.dataclass import utils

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

# fairseq hands hydra every flag, and hydra takes a second to parse them. Most hold their default.
all_overrides = utils.override_module_args
_DEFAULTS = frozenset(all_overrides(Namespace())[0])


def _changed_overrides(args):
    overrides, deletes = all_overrides(args)
    return [each for each in overrides if each not in _DEFAULTS], deletes


utils.override_module_args = _changed_overrides
if not torch.cuda.is_available():  # each update would also note a traceback for every absent GPU
    torch.manual_seed = lambda seed: torch.default_generator.manual_seed(int(seed))
gc.freeze()  # or each collection would visit, and in a fork copy, half a million objects
