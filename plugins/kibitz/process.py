"""This module keeps the library from changing its host's process, which only a command may do."""

import logging
import os
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

_FAIRSEQS_AGE = (
    r"(?s).*(hydra\.cc/docs|hydra\.experimental|version_base|'pin_memory'"
    r"|torch\.cuda\.amp\.autocast|torch\.jit\.script)"
)
_LIBRARIES_VARIABLES = ("KMP_", "CRC32C_", "TORCHINDUCTOR_")


@contextmanager
def host_left_alone() -> Iterator[None]:
    """Undo what importing and building a model does to the whole process.

    fairseq configures the root logger, SciPy adds warning filters, scikit-learn sets environment
    variables, and new layers draw random weights.
    """
    variables, python_state, report_error = set(os.environ), random.getstate(), sys.excepthook
    # A root logger that has a handler is never configured. This one prints what none would.
    stand_in = None if logging.root.handlers else logging.lastResort
    if stand_in:
        logging.root.addHandler(stand_in)
    try:
        with warnings.catch_warnings():
            import torch

            silence_deprecation_warnings()
            with torch.random.fork_rng(devices=[]):
                yield
    finally:
        if stand_in:
            logging.root.removeHandler(stand_in)
        random.setstate(python_state)
        sys.excepthook = report_error
        for name in os.environ.keys() - variables:
            if name.startswith(_LIBRARIES_VARIABLES):  # any other may be another thread's
                del os.environ[name]


def silence_deprecation_warnings() -> None:
    """Hide forty lines of warnings about fairseq's age, which no user can act on."""
    warnings.filterwarnings("ignore", _FAIRSEQS_AGE)


def quiet_the_hub() -> None:
    """Keep Hugging Face's progress bars, and a line for each request, out of a command's output."""
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    for client in ("httpx", "httpx2"):
        logging.getLogger(client).setLevel(logging.WARNING)


def user_dir_path() -> Path:
    """Return the folder that fairseq takes as --user-dir."""
    spec = find_spec("kibitz_user_dir")
    assert spec and spec.origin, "it is installed with the package"
    return Path(spec.origin).parent
