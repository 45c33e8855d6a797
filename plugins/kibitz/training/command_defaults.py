"""This module chooses defaults for the flags that a fairseq command line leaves out."""

import argparse
from collections.abc import Sequence
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from fairseq.models import ARCH_MODEL_NAME_REGISTRY, ARCH_MODEL_REGISTRY, MODEL_DATACLASS_REGISTRY
from fairseq.tasks import TASK_DATACLASS_REGISTRY

from kibitz.core.recipes import COMPETING_FLAGS, STOCK_RECIPE, recipe_of
from kibitz.core.task import PostInputs
from kibitz.corpus import threads
from kibitz.corpus.arrays import Ragged
from kibitz.corpus.profile import read_meta
from kibitz.decoding.options import PLAIN_BEAM
from kibitz.errors import KibitzError
from kibitz.training.flag_rules import TRAIN, VALIDATE
from kibitz.training.stored_flags import (
    LAST,
    Flags,
    evaluated,
    merged,
    read_flags,
    starting_point,
)

# Giving one of these flags drops the defaults of others, which would overrule it.
_DROPS: dict[str, tuple[str, ...]] = {flag: group for group in COMPETING_FLAGS for flag in group}
_DROPS |= {"best_checkpoint_metric": ("maximize_best_checkpoint_metric",)}
# The defaults depend on DATA and on these flags.
DECIDING_FLAGS = (
    *("arch", "base_arch", "task", "path", "mmi_model", *_DROPS),
    *("save_dir", "restore_file", "checkpoint_suffix", "finetune_from_model", "continue_once"),
)
_ALIASES = {"arch": ["-a"], "batch_size": ["--max-sentences"]}
_VALIDATED_AS_TRAINED = ("batch_size", "max_tokens", "required_batch_size_multiple", "criterion")


def defaults_for(argv: Sequence[str], command: str = TRAIN) -> Flags:
    """Return default flags for this command line. One that does not involve Kibitz gets none."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in DECIDING_FLAGS:
        parser.add_argument(f"--{flag.replace('_', '-')}", *_ALIASES.get(flag, ()))
    parser.add_argument("--reset-optimizer", action="store_true")
    parser.set_defaults(save_dir="checkpoints", restore_file=LAST, checkpoint_suffix="")
    given, rest = parser.parse_known_args(argv)

    path, resumes = starting_point(given) if command == TRAIN else (evaluated(given), False)
    task = _task(given, rest)
    try:
        stored = read_flags(path) if path else {}
    except KibitzError:
        if task:
            raise
        return {}
    trained = merged(stored)
    if not (task := task or trained.get("task")):
        return {}

    defaults: Flags = {"beam": PLAIN_BEAM if given.mmi_model else 1}
    if command == VALIDATE:
        defaults = {flag: trained.get(flag) for flag in _VALIDATED_AS_TRAINED}
        defaults["seed"] = trained.get("fixed_validation_seed") or trained.get("seed")
    elif command == TRAIN:
        if not (arch := given.arch or trained.get("arch")):
            raise KibitzError("name an architecture with --arch, such as sotvae_small")
        if not given.arch and arch not in ARCH_MODEL_REGISTRY:
            raise KibitzError(f"{path}: holds a {arch}; name its plugin's folder as --user-dir")
        defaults = dict(trained if resumes else recipe_of(arch) or STOCK_RECIPE)
        defaults = _image_slots(rest) | defaults
        defaults["tensorboard_logdir"] = str(Path(given.save_dir, "tensorboard"))
    defaults = {flag: value for flag, value in defaults.items() if value is not None}
    for flag in _dropped(given, trained if resumes else {}):
        defaults.pop(flag, None)
    if stored and command == TRAIN:
        defaults |= _settings_of(stored, task, given.arch or trained["arch"])
    if given.base_arch:  # the model's `add_args` must know whose flags to offer
        defaults["base_arch"] = given.base_arch
    return defaults | {"task": task}


def _dropped(given: argparse.Namespace, resumed: Flags) -> list[str]:
    """Return the flags whose defaults a given flag puts out of force."""
    changed = {f for f in _DROPS if getattr(given, f) not in (None, str(resumed.get(f)))}
    if resumed:  # a run that gets more time goes on to the end of its schedule
        changed.discard("stop_time_hours")
    dropped = [other for flag in changed for other in _DROPS[flag]]
    if "batch_size" in dropped:
        dropped += ["batch_size_valid", "max_tokens_valid"]
    if given.reset_optimizer:  # these are parts of the optimizer, and no flag switches them off
        dropped += ["fp16", "memory_efficient_fp16", "amp"]
    return dropped


def _settings_of(stored: dict[str, Flags], task: str, arch: str) -> Flags:
    """Return a checkpoint's task and model settings.

    A setting that is newer than the checkpoint gets its dataclass's default, under which the model
    computes what it did. Today's size or recipe may have another value.
    """
    model = MODEL_DATACLASS_REGISTRY.get(ARCH_MODEL_NAME_REGISTRY.get(arch))
    declared = _declared(TASK_DATACLASS_REGISTRY[task]) | _declared(model)
    return declared | stored["task"] | stored["model"]


def _declared(config_class: Any) -> Flags:
    """Return the defaults of a dataclass's own flags."""
    flags = [each for each in fields(config_class) if each.metadata] if config_class else []
    plain = {each.name: each.default for each in flags if each.default is not MISSING}
    return {name: value for name, value in plain.items() if not str(value).startswith("${")}


def _image_slots(rest: Sequence[str]) -> Flags:
    """Give a model no more slots than a post has images. Empty ones would drown the others."""
    for folder in map(Path, rest):
        if (meta := read_meta(folder)) and meta["task"] == threads.TASK and meta.get("frame_dim"):
            most = int(Ragged.open(folder, "frames").lengths().max())
            return {"images": min(most, PostInputs.images)}
    return {}


def _task(given: argparse.Namespace, rest: Sequence[str]) -> str | None:
    # DATA is positional, and fairseq learns of it only from the task that it is about to name.
    for word in rest:
        if meta := read_meta(Path(word)):
            return meta["task"]
    is_ours = given.task == threads.TASK or (given.arch and recipe_of(given.arch))
    return threads.TASK if is_ours else None  # the one that reads a fairseq-preprocess folder
