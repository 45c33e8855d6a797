"""This module holds every change that Kibitz makes to fairseq, each with its reason."""

import argparse
import shutil
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial, wraps
from pathlib import Path
from types import TracebackType
from typing import Any

import torch
from fairseq import options
from fairseq.distributed import utils as distributed_utils
from fairseq.file_io import PathManager
from fairseq.logging import meters, metrics
from fairseq.trainer import Trainer

from kibitz.errors import InputError, KibitzError
from kibitz.outputs import atomic_file
from kibitz.training.checkpoints import read_checkpoint, read_saved, refuse_other_settings
from kibitz.training.command_defaults import defaults_for
from kibitz.training.task import CommentingTask
from kibitz.training.validation import LARGER_IS_BETTER, RankingBuilder, Validation

_validations: dict[Trainer, Validation] = {}  # of the command that is running


def apply() -> None:
    _allow_checkpoint_classes()
    _supply_defaults()
    _check_before_resuming()
    _reset_best_on_new_metric()
    _copy_checkpoints_atomically()
    _silence_deprecation_warnings()


def _allow_checkpoint_classes() -> None:
    """List the plain classes that checkpoints hold. From version 2.6, torch loads no others."""
    meter_classes = [meters.AverageMeter, meters.SumMeter, meters.TimeMeter, meters.StopwatchMeter]
    torch.serialization.add_safe_globals(
        [argparse.Namespace, defaultdict, dict, list, *meter_classes]
    )


def _supply_defaults() -> None:
    """Infer the task from the data, and the default flags from the architecture."""
    parse = options.parse_args_and_arch

    @wraps(parse)
    def parse_with_defaults(
        parser: argparse.ArgumentParser,
        input_args: Sequence[str] | None = None,
        parse_known: bool = False,
        suppress_defaults: bool = False,
        modify_parser: Callable[[argparse.ArgumentParser], None] | None = None,
    ) -> Any:
        argv = sys.argv[1:] if input_args is None else input_args
        if not (defaults := defaults_for(argv)):
            return parse(parser, input_args, parse_known, suppress_defaults, modify_parser)

        def modify(parser: argparse.ArgumentParser) -> None:
            parser.set_defaults(**defaults)
            if modify_parser is not None:
                modify_parser(parser)

        # Help waits until the model, the task and the criterion have added their flags.
        rest = [word for word in argv if word not in ("-h", "--help")]
        args = parse(parser, rest, parse_known, suppress_defaults, modify)
        if len(rest) < len(argv):
            parser.parse_args(["--help"])
        _shard_generation(args)
        if getattr(args, "best_checkpoint_metric", None) in LARGER_IS_BETTER:
            args.maximize_best_checkpoint_metric = True
        return args

    options.parse_args_and_arch = parse_with_defaults


def _shard_generation(args: Any) -> None:
    """Make --num-shards work. fairseq-generate splits its input by the distributed rank."""
    if hasattr(args, "nbest") and args.num_shards > 1:
        if not 0 <= args.shard_id < args.num_shards:
            raise KibitzError(f"--shard-id must be from 0 to {args.num_shards - 1}")
        args.distributed_world_size, args.distributed_rank = args.num_shards, args.shard_id


def _check_before_resuming() -> None:
    """Refuse to resume on other data or settings. fairseq takes any weights whose shapes fit."""
    load = Trainer.load_checkpoint

    @wraps(load)
    def load_checked(trainer: Trainer, filename: str, *given: Any, **named: Any) -> Any:
        if isinstance(task := trainer.task, CommentingTask) and Path(filename).is_file():
            saved = read_saved(Path(filename))
            refuse_other_settings(filename, saved, trainer.cfg.model)
            if difference := task.profile.difference_from(saved.profile):
                raise InputError(
                    filename,
                    f"was trained on data that differs from {task.cfg.data} in its {difference}, "
                    "so it cannot be resumed; name a new --save-dir",
                )
        return load(trainer, filename, *given, **named)

    Trainer.load_checkpoint = load_checked


def _reset_best_on_new_metric() -> None:
    """Forget the best score if the metric changes, so that an MRR never competes with a loss."""
    load = Trainer.load_checkpoint

    @wraps(load)
    def load_comparable(trainer: Trainer, filename: str, *given: Any, **named: Any) -> Any:
        extra_state = load(trainer, filename, *given, **named)
        if extra_state and isinstance(trainer.task, CommentingTask) and Path(filename).is_file():
            earlier = read_checkpoint(Path(filename))["cfg"]["checkpoint"]["best_checkpoint_metric"]
            if earlier != trainer.cfg.checkpoint.best_checkpoint_metric:
                extra_state.pop("best", None)
        return extra_state

    Trainer.load_checkpoint = load_comparable


def extend_validation(build_ranking: RankingBuilder) -> None:
    """Add whole-split metrics to fairseq's validation, which works batch by batch.

    A task's `post_validate` is too late: fairseq looks up the best checkpoint's metric before it.
    """
    begin_epoch, get_iterator = Trainer.begin_epoch, Trainer.get_valid_iterator
    valid_step, call_main = Trainer.valid_step, distributed_utils.call_main
    unmeasured: list[str] = []  # the split whose validation has just begun

    def criterion_metrics(trainer: Trainer, split: str) -> list[str]:
        dataset = trainer.task.dataset(split)
        with metrics.aggregate(new_root=True) as logged:
            valid_step(trainer, dataset.collater([dataset[row] for row in dataset.served[:2]]))
        return [*logged.get_smoothed_values(), "num_updates"]

    @wraps(begin_epoch)
    def begin_checked(trainer: Trainer, epoch: int) -> None:
        cfg, task = trainer.cfg, trainer.task
        validates = isinstance(task, CommentingTask) and not cfg.dataset.disable_validation
        if validates and trainer not in _validations:
            validation = Validation(task, cfg.checkpoint.best_checkpoint_metric, build_ranking)
            for split in cfg.dataset.valid_subset.split(","):
                logged = partial(criterion_metrics, trainer, split)
                validation.check_metric(trainer.get_model(), split, logged)
            _validations[trainer] = validation
        begin_epoch(trainer, epoch)

    @wraps(get_iterator)
    def get_noted_iterator(trainer: Trainer, subset: str, *given: Any, **named: Any) -> Any:
        unmeasured[:] = [subset]
        return get_iterator(trainer, subset, *given, **named)

    @wraps(valid_step)
    def step_and_measure(trainer: Trainer, *given: Any, **named: Any) -> Any:
        output = valid_step(trainer, *given, **named)
        if unmeasured and trainer in _validations:
            figures = _validations[trainer].figures(trainer.get_model(), unmeasured.pop())
            if trainer.data_parallel_world_size > 1:  # all workers must agree on early stopping
                group = trainer.data_parallel_process_group
                figures = distributed_utils.broadcast_object(figures, src_rank=0, group=group)
            for name, value in figures.items():
                metrics.log_scalar(name, value, round=4)
        return output

    @wraps(call_main)
    def call_and_conclude(cfg: Any, main: Callable[..., Any], **named: Any) -> Any:
        return call_main(cfg, partial(_run_and_conclude, main), **named)

    Trainer.begin_epoch, Trainer.get_valid_iterator = begin_checked, get_noted_iterator
    Trainer.valid_step, distributed_utils.call_main = step_and_measure, call_and_conclude


def _run_and_conclude(main: Callable[..., Any], cfg: Any, **named: Any) -> None:
    """Run one worker, then warn if the model ignores an input. fairseq has no hook for this."""
    try:
        main(cfg, **named)
        for trainer, validation in _validations.items():
            if trainer.is_data_parallel_master:
                validation.warn_of_no_gain()
    finally:
        _validations.clear()


def _copy_checkpoints_atomically() -> None:
    """Copy to a temporary file and rename it, so that a kill leaves a checkpoint to resume."""
    copy = PathManager.copy

    def copy_whole(src_path: str, dst_path: str, overwrite: bool = False) -> bool:
        if not overwrite or PathManager.path_requires_pathmanager(dst_path):
            return copy(src_path, dst_path, overwrite)
        with atomic_file(Path(dst_path)) as unfinished:
            shutil.copyfile(src_path, unfinished)
        return True

    PathManager.copy = staticmethod(copy_whole)


def _silence_deprecation_warnings() -> None:
    """Hide forty lines of warnings about fairseq's age, which no user can act on."""
    for message in (r"(?s).*hydra\.cc/docs", r".*'pin_memory'", r".*torch\.cuda\.amp\.autocast"):
        warnings.filterwarnings("ignore", message)


def report_errors_plainly() -> None:
    """Print a user's mistake in one line. fairseq's commands would end in a traceback."""
    fallback = sys.excepthook

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if isinstance(error, KibitzError):
            print(f"error: {error}", file=sys.stderr)
        else:
            fallback(kind, error, trace)

    sys.excepthook = report
