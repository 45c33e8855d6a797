"""The flags that a fairseq command line may leave out."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kibitz.corpus.moments import TASK as VIDEO_TASK
from kibitz.corpus.profile import read_meta
from kibitz.models.architecture import RECIPES

# Giving one flag of a group drops the recipe's others, which would overrule it.
_RIVALS = (("max_epoch", "max_update", "stop_time_hours"), ("batch_size", "max_tokens"))


def defaults_for(argv: Sequence[str]) -> dict[str, Any]:
    """Nothing, unless the line names a prepared folder or one of our architectures."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--arch", "-a")
    parser.add_argument("--save-dir", default="checkpoints")
    for flag in ("max_epoch", "max_update", "stop_time_hours", "batch_size", "max_tokens"):
        parser.add_argument(f"--{flag.replace('_', '-')}")
    given, rest = parser.parse_known_args(argv)

    defaults: dict[str, Any] = {}
    if given.arch in RECIPES:
        defaults = {
            "task": VIDEO_TASK,
            "tensorboard_logdir": str(Path(given.save_dir, "tensorboard")),
        }
        defaults |= RECIPES[given.arch]
        for rivals in _RIVALS:
            if any(getattr(given, flag) is not None for flag in rivals):
                defaults = {flag: value for flag, value in defaults.items() if flag not in rivals}

    # DATA is positional, and fairseq learns of it only from the task that it is about to name.
    for word in rest:
        if meta := read_meta(Path(word)):
            return defaults | {"task": meta["task"], "beam": 1}
    return defaults
