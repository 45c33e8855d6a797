"""This module checks a parsed command line, and mends the flags that fairseq gets wrong."""

import argparse
import ast
import logging
from argparse import Namespace
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from enum import EnumMeta
from pathlib import Path
from typing import Any

from fairseq.models import ARCH_MODEL_NAME_REGISTRY, MODEL_DATACLASS_REGISTRY
from fairseq.registry import REGISTRIES
from fairseq.tasks import TASK_DATACLASS_REGISTRY

from kibitz.core.task import TASKS
from kibitz.corpus.profile import read_meta
from kibitz.errors import InputError, KibitzError
from kibitz.storage.checkpoints import read_checkpoint
from kibitz.training.flag_rules import (
    ONLY_IN_TRAINING,
    TRAIN,
    VALIDATE,
    dashed,
    refuse_misused,
    refuse_unused,
)
from kibitz.training.stored_flags import (
    GROUPS,
    Flags,
    evaluated,
    merged,
    read_flags,
    starting_point,
)
from kibitz.training.validation import LARGER_IS_BETTER

logger = logging.getLogger(__name__)


def settle(
    command: str, parser: argparse.ArgumentParser, argv: Sequence[str], args: Namespace
) -> None:
    """Make each flag in `argv` do what it says, by changing `args`, or refuse it."""
    words = {word.partition("=")[0] for word in argv}
    actions = [each for each in parser._actions if words & {*each.option_strings}]
    typed = [each.dest for each in actions]
    given = [each.dest for each in actions if getattr(args, each.dest) != each.default]
    if command == TRAIN:
        refuse_unused(command, given, bool(read_meta(Path(args.data))))
        _settle_training(args, typed)
    else:
        _settle_evaluation(command, args, typed, given)
    refuse_misused(args, given)
    if "max_valid_steps" in typed:  # fairseq takes one step more
        args.max_valid_steps -= 1
    if args.bf16:  # fairseq takes it to mean a TPU
        args.precision, args.bf16, args.memory_efficient_bf16, args.tpu = "bf16", *[False] * 3


def _settle_training(args: Namespace, typed: Collection[str]) -> None:
    path, resumes = starting_point(args)
    trained = merged(read_flags(path)) if path else {}
    if path:
        _check_start(args, path, resumes, trained["arch"])
    elif Path(args.save_dir, f"checkpoint_best{args.checkpoint_suffix}.pt").exists():
        problem = "holds a run with no last checkpoint; give --restore-file, or a new --save-dir"
        raise InputError(args.save_dir, problem)
    if (seed := args.ema_seed_model) and "ema" not in read_checkpoint(Path(seed))["extra_state"]:
        raise InputError(seed, "was not trained with --store-ema, so it holds no average")
    _literal(args, "optimizer_overrides", dict)
    if "adam_betas" in typed:
        _literal(args, "adam_betas", tuple)

    if vars(args).get("total_num_update", 0) is None:  # fairseq's default for it is lost
        args.total_num_update = args.max_update
    if args.best_checkpoint_metric in LARGER_IS_BETTER:
        args.maximize_best_checkpoint_metric = True
    is_new = not resumes or args.batch_size != trained["batch_size"]
    if is_new and (args.batch_size or 0) % 8 and "required_batch_size_multiple" not in typed:
        args.required_batch_size_multiple = 1  # fairseq would cut a batch of 20 to 16


def _check_start(args: Namespace, path: Path, resumes: bool, arch: str) -> None:
    """Refuse to start from a checkpoint where fairseq would do something else than was asked."""
    is_same_model = ARCH_MODEL_NAME_REGISTRY.get(arch) == ARCH_MODEL_NAME_REGISTRY[args.arch]
    if arch != args.arch and (resumes or is_same_model):
        remedy = "keep that, or name a new --save-dir" if resumes else "keep that"
        raise InputError(path, f"was trained with --arch {arch}; {remedy}")
    if not resumes:
        return
    if source := args.finetune_from_model:
        if Path(source).resolve().parent == path.resolve().parent:
            raise InputError(source, "lies in --save-dir, whose run would resume; name a new one")
        logger.warning("%s exists, so that run resumes, and %s is not loaded.", path, source)
    if not args.reset_optimizer and "last_optimizer_state" not in read_checkpoint(path):
        problem = "has no optimizer state to resume; give --reset-optimizer, or fine-tune from it"
        raise InputError(path, problem)


def _settle_evaluation(command: str, args: Namespace, typed: list[str], given: list[str]) -> None:
    """Hand the inputs' flags on as overrides, since the task takes over the checkpoint's."""
    if not (path := evaluated(args)):
        raise KibitzError("name a checkpoint with --path")
    stored = read_flags(path)
    trained, task_flags = merged(stored), _names(TASK_DATACLASS_REGISTRY[args.task])
    criterion_flags = stored["criterion"].keys() - {"criterion"} if command == VALIDATE else set()

    overrides = flattened(_literal(args, "model_overrides", dict))
    for name, value in overrides.items():
        if name not in {*task_flags, *stored["model"], *criterion_flags} - {"arch"}:
            raise KibitzError(f"--model-overrides: {name} is not a setting of this model or task")
        if name.endswith(ONLY_IN_TRAINING) and not vars(args).get("retain_dropout"):
            raise KibitzError(f"--model-overrides: {name} has an effect only in training")
        if not _is_value_of(name, value, trained):
            raise KibitzError(f"--model-overrides: {name} cannot be {value!r}")
        if name in task_flags:
            setattr(args, name, value)
            given.append(name)
    inputs = _names(TASKS[args.task].inputs_class).intersection(typed)
    args.model_overrides = repr({name: getattr(args, name) for name in inputs} | overrides)

    # A flag that repeats the checkpoint's value asks for nothing. A scorer's or a tokenizer's own
    # flags are theirs to read.
    lent = (_names(each) for name in ("scoring", "bpe", "tokenizer") for each in _configs(name))
    harmless = criterion_flags.union(*lent) - _names(GROUPS["generation"])
    asked = [flag for flag in given if getattr(args, flag) != trained.get(flag)]
    asked = [flag for flag in asked if flag not in harmless]
    asked += {"gen_subset", "valid_subset"}.intersection(typed)  # they are easily mixed up
    refuse_unused(command, asked, bool(read_meta(Path(args.data))))
    if command != VALIDATE:
        _settle_search(args, typed)
    elif "precision" in asked and args.precision not in ("auto", "fp32"):
        raise KibitzError("fairseq-validate has no --precision; `kibitz evaluate` has")


def _is_value_of(name: str, value: Any, trained: Flags) -> bool:
    """Tell whether a setting takes this value: one of its choices, or one of its present type."""
    config_class = MODEL_DATACLASS_REGISTRY.get(ARCH_MODEL_NAME_REGISTRY.get(trained["arch"]))
    for each in fields(config_class) if config_class else ():
        if each.name == name and isinstance(each.type, EnumMeta):
            return value in list(each.type.__members__)
    kinds = {type(value), type(trained.get(name))}
    return len(kinds) == 1 or type(None) in kinds or kinds == {int, float}


def _settle_search(args: Namespace, typed: Collection[str]) -> None:
    """Widen the beam to what the other flags need. Sampling draws one comment a beam."""
    if "no_repeat_ngram_size" not in typed:
        args.no_repeat_ngram_size = -1  # as off as 0, but the task may choose another
    if "beam" not in typed:
        args.beam = max(args.nbest, args.diverse_beam_groups, 1 if args.sampling else args.beam)
    elif args.sampling and "nbest" not in typed:
        args.nbest = args.beam
    if args.lm_path and _is_ours(Path(args.lm_path)):
        raise InputError(args.lm_path, "is not a model of fairseq's task language_modeling")
    if "input" in typed and Path(args.input).is_file():
        try:
            Path(args.input).read_text("utf-8")
        except UnicodeDecodeError as error:
            raise InputError(args.input, "is not UTF-8; save it in that encoding") from error
    if "buffer_size" in args and "buffer_size" not in typed:
        args.buffer_size = args.batch_size or 0


def _is_ours(checkpoint: Path) -> bool:
    with suppress(InputError):
        return bool(read_flags(checkpoint))
    return False


def flattened(overrides: Mapping[str, Any]) -> Flags:
    """Return overrides by their names alone. fairseq also takes them under a group's name."""
    groups = {k: v for k, v in overrides.items() if k in GROUPS and isinstance(v, dict)}
    return {k: v for k, v in overrides.items() if k not in groups} | merged(groups)


def _literal(args: Namespace, flag: str, kind: type) -> Any:
    try:
        return kind(ast.literal_eval(getattr(args, flag)))
    except (SyntaxError, ValueError, TypeError) as error:
        raise KibitzError(f"{dashed(flag)} takes a {kind.__name__} in Python's form") from error


def _configs(registry: str) -> Collection[type]:
    return REGISTRIES[registry]["dataclass_registry"].values()


def _names(config_class: Any) -> set[str]:
    return {each.name for each in fields(config_class)}
