"""This module reads the flags that a checkpoint was trained with, for the commands that open it."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from fairseq.dataclass.configs import FairseqConfig
from fairseq.registry import REGISTRIES
from fairseq.utils import split_paths

from kibitz.storage.checkpoints import read_checkpoint, read_saved, refuse_code
from kibitz.storage.paths import config_without_paths
from kibitz.storage.versions import stored_settings

Flags = dict[str, Any]

LAST = "checkpoint_last.pt"
GROUPS: dict[str, Any] = {f.name: f.type for f in fields(FairseqConfig) if f.name != "_name"}
# A resumed run keeps the flags of fairseq's groups that begin with these words. The others tell
# of one machine or one command, as --cpu and --reset-meters do.
_RESUMED = {
    "common": ("seed", "log_", "fp16", "memory_efficient_fp16", "amp", "min_loss", "threshold"),
    "distributed_training": (),
    "dataset": ("",),
    "optimization": ("",),
    "checkpoint": ("save_interval", "keep_", "no_epoch", "best_", "maximize_", "patience"),
    "ema": ("",),
}
_CHOICES = ("criterion", "optimizer", "lr_scheduler")
_FAIRSEQS = {each.name for group in _RESUMED for each in fields(GROUPS[group])}


def read_flags(path: Path) -> dict[str, Flags]:
    """Return `flags_by_group` of a checkpoint. None may hold code, for fairseq's `eval`."""
    saved = read_saved(path)
    groups = flags_by_group(config_without_paths(read_checkpoint(path)["cfg"]))
    groups["model"] |= stored_settings(saved.settings)
    refuse_code(Namespace(**groups))
    return groups


def flags_by_group(config: Mapping[str, Any]) -> dict[str, Flags]:
    """Return the flags that make a run what it is. Each stands in only one group."""
    groups: dict[str, Flags] = {}
    taken = {*_FAIRSEQS, *REGISTRIES, "data", "task", "arch", "no_seed_provided"}
    # A group with no dataclass is a Namespace of all the run's flags, so it gets what is left.
    chosen = ("task", *_CHOICES, "model")
    for group in sorted(chosen, key=lambda group: isinstance(config.get(group), Namespace)):
        held = config.get(group) or {}
        held = vars(held) if isinstance(held, Namespace) else held
        own = {k: v for k, v in held.items() if k not in taken and not isinstance(v, dict)}
        groups[group] = own | {"arch" if group == "model" else group: held.get("_name")}
        taken |= own.keys()
    for group, beginnings in _RESUMED.items():
        groups[group] = {k: v for k, v in config[group].items() if k.startswith(beginnings)}
    for name in ("_name", "disable_validation"):
        for flags in groups.values():
            flags.pop(name, None)
    return groups


def merged(groups: Mapping[str, Flags]) -> Flags:
    return {name: value for flags in groups.values() for name, value in flags.items()}


def starting_point(given: Namespace) -> tuple[Path | None, bool]:
    """Return the checkpoint that fairseq-train will load, and whether it resumes that run."""
    suffix = f"{given.checkpoint_suffix}.pt"
    if given.restore_file != LAST:
        return Path(given.restore_file.replace(".pt", suffix)), True
    if (last := Path(given.save_dir, LAST.replace(".pt", suffix))).exists():
        return last, True
    named = given.continue_once or given.finetune_from_model
    return Path(named) if named else None, bool(given.continue_once)


def evaluated(given: Namespace) -> Path | None:
    """Return the checkpoint of --path, or the first of an ensemble."""
    suffix = vars(given).get("checkpoint_suffix", "")  # fairseq-validate has none
    return Path(split_paths(given.path)[0].replace(".pt", f"{suffix}.pt")) if given.path else None
