"""This package offers trained models as Python objects, which `kibitz.load` returns."""

from pathlib import Path

import torch

import kibitz.training.registry  # noqa: F401
from kibitz.corpus import moments, threads
from kibitz.inference.commenter import Commenter
from kibitz.inference.replier import Replier
from kibitz.training.checkpoints import load_checkpoint
from kibitz.training.precision import AUTO, BF16, INT8

__all__ = ["Commenter", "Replier"]

_WRITERS: dict[str, type[Commenter | Replier]] = {moments.TASK: Commenter, threads.TASK: Replier}


def load_model(path: Path, device: str | None = None, precision: str = AUTO) -> Commenter | Replier:
    """Load a checkpoint or an exported folder, as the class that suits its task."""
    task, model = load_checkpoint(path)
    on_gpu = torch.cuda.is_available() and precision not in (BF16, INT8)  # those are for a CPU
    device = device or ("cuda" if on_gpu else "cpu")
    return _WRITERS[task.name](task, model.to(device), precision)
