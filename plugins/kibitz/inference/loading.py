"""From a checkpoint or an exported folder to the object that writes with it."""

from pathlib import Path

import torch

import kibitz.plugins  # noqa: F401
from kibitz.corpus import moments, threads
from kibitz.inference.commenter import Commenter
from kibitz.inference.replier import Replier
from kibitz.inference.writer import Writer
from kibitz.layers.precision import AUTO, BF16, INT8
from kibitz.tasks.checkpoints import load_checkpoint

_WRITERS: dict[str, type[Writer]] = {moments.TASK: Commenter, threads.TASK: Replier}


def load_model(path: Path, device: str | None = None, precision: str = AUTO) -> Writer:
    task, model = load_checkpoint(path)
    on_gpu = torch.cuda.is_available() and precision not in (BF16, INT8)  # those are for a CPU
    device = device or ("cuda" if on_gpu else "cpu")
    return _WRITERS[task.name](task, model.to(device), precision)
