"""This module chooses defaults for the flags that a fairseq command line leaves out."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairseq.utils import split_paths

from kibitz.core.recipes import RECIPES, STOCK_RECIPE
from kibitz.corpus import threads
from kibitz.corpus.profile import read_meta
from kibitz.decoding.options import PLAIN_BEAM
from kibitz.errors import InputError, KibitzError
from kibitz.storage.checkpoints import read_checkpoint, read_saved
from kibitz.storage.versions import settings_to_keep

_LAST = "checkpoint_last.pt"

# Giving one flag of a group drops the recipe's others, which would overrule it.
_COMPETING_FLAGS = (("max_epoch", "max_update", "stop_time_hours"), ("batch_size", "max_tokens"))
# The defaults depend on DATA and on these flags.
DECIDING_FLAGS = (
    *("arch", "base_arch", "task", "path", "mmi_model"),
    *("save_dir", "restore_file", "checkpoint_suffix", "finetune_from_model", "continue_once"),
    *(flag for group in _COMPETING_FLAGS for flag in group),
)


def defaults_for(argv: Sequence[str]) -> dict[str, Any]:
    """Return default flags for this command line. One that does not involve Kibitz gets none."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-a", dest="arch")
    for flag in DECIDING_FLAGS:
        parser.add_argument(f"--{flag.replace('_', '-')}")
    parser.set_defaults(save_dir="checkpoints", restore_file=_LAST, checkpoint_suffix="")
    given, rest = parser.parse_known_args(argv)

    task = _task(given, rest)
    if task is None:
        return {}
    defaults: dict[str, Any] = {"task": task, "beam": PLAIN_BEAM if given.mmi_model else 1}
    if given.arch:
        defaults["tensorboard_logdir"] = str(Path(given.save_dir, "tensorboard"))
        defaults |= RECIPES.get(given.arch, STOCK_RECIPE) | _inherited_settings(given)
    if given.base_arch:  # the model's `add_args` must know whose flags to offer
        defaults["base_arch"] = given.base_arch
    for group in _COMPETING_FLAGS:
        if any(getattr(given, flag) is not None for flag in group):
            defaults = {flag: value for flag, value in defaults.items() if flag not in group}
    return defaults


def _inherited_settings(given: argparse.Namespace) -> dict[str, Any]:
    """Return the settings that a run must keep from the checkpoint that it starts from."""
    last = Path(given.save_dir, f"checkpoint_last{given.checkpoint_suffix}.pt")
    restored = last if given.restore_file == _LAST else given.restore_file
    for path in filter(None, (restored, given.finetune_from_model, given.continue_once)):
        if Path(path).is_file():
            with suppress(KibitzError):  # it is reported when the trainer opens the file
                return settings_to_keep(read_saved(Path(path)), given.arch)
    return {}


def _task(given: argparse.Namespace, rest: Sequence[str]) -> str | None:
    # DATA is positional, and fairseq learns of it only from the task that it is about to name.
    for word in rest:
        if meta := read_meta(Path(word)):
            return meta["task"]
    if given.arch in RECIPES or given.task == threads.TASK:
        return threads.TASK  # the one that reads a plain fairseq-preprocess folder
    try:
        return read_checkpoint(Path(split_paths(given.path)[0]))["task_state"]["profile"]["task"]
    except (InputError, KeyError, TypeError, IndexError):
        return None
