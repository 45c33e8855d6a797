"""Every change that Kibitz makes to fairseq, each with its reason."""

import argparse
import shutil
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from types import TracebackType
from typing import Any

import torch
from fairseq import options
from fairseq.file_io import PathManager
from fairseq.logging import meters
from fairseq.trainer import Trainer

from kibitz.command_defaults import defaults_for
from kibitz.errors import InputError, KibitzError
from kibitz.outputs import whole_file
from kibitz.tasks.checkpoints import read_saved
from kibitz.tasks.commenting import CommentingTask


def apply() -> None:
    _allow_checkpoint_classes()
    _supply_defaults()
    _check_words_before_resuming()
    _copy_checkpoints_whole()
    _hush_stale_warnings()


def _allow_checkpoint_classes() -> None:
    """From 2.6, torch loads only listed classes, and checkpoints hold a few plain ones."""
    meter_classes = [meters.AverageMeter, meters.SumMeter, meters.TimeMeter, meters.StopwatchMeter]
    torch.serialization.add_safe_globals(
        [argparse.Namespace, defaultdict, dict, list, *meter_classes]
    )


def _supply_defaults() -> None:
    """fairseq lets neither the data name its task, nor an architecture name its optimizer."""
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
        return args

    options.parse_args_and_arch = parse_with_defaults


def _shard_generation(args: Any) -> None:
    """fairseq-generate accepts --num-shards, but splits its input by the distributed rank."""
    if hasattr(args, "nbest") and args.num_shards > 1:
        if not 0 <= args.shard_id < args.num_shards:
            raise KibitzError(f"--shard-id must be from 0 to {args.num_shards - 1}")
        args.distributed_world_size, args.distributed_rank = args.num_shards, args.shard_id


def _check_words_before_resuming() -> None:
    """fairseq's trainer takes any weights that fit, though their ids may mean other words."""
    load = Trainer.load_checkpoint

    @wraps(load)
    def load_checked(trainer: Trainer, filename: str, *given: Any, **named: Any) -> Any:
        if isinstance(task := trainer.task, CommentingTask) and Path(filename).is_file():
            difference = task.profile.difference_from(read_saved(Path(filename)).profile)
            if difference:
                raise InputError(
                    filename,
                    f"was trained on data that differs from {task.cfg.data} in its {difference}, "
                    "so it cannot be resumed; name a new --save-dir",
                )
        return load(trainer, filename, *given, **named)

    Trainer.load_checkpoint = load_checked


def _copy_checkpoints_whole() -> None:
    """fairseq copies over `checkpoint_last.pt` in place, so a kill can leave nothing to resume."""
    copy = PathManager.copy

    def copy_whole(src_path: str, dst_path: str, overwrite: bool = False) -> bool:
        if not overwrite or PathManager.path_requires_pathmanager(dst_path):
            return copy(src_path, dst_path, overwrite)
        with whole_file(Path(dst_path)) as partial:
            shutil.copyfile(src_path, partial)
        return True

    PathManager.copy = staticmethod(copy_whole)


def _hush_stale_warnings() -> None:
    """Every command would open with forty lines on fairseq's age, which no user can act on."""
    for message in (r"(?s).*hydra\.cc/docs", r".*'pin_memory'", r".*torch\.cuda\.amp\.autocast"):
        warnings.filterwarnings("ignore", message)


def report_errors_plainly() -> None:
    """fairseq's commands catch nothing, so a user's mistake would end in a traceback."""
    fallback = sys.excepthook

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        if isinstance(error, KibitzError):
            print(f"error: {error}", file=sys.stderr)
        else:
            fallback(kind, error, trace)

    sys.excepthook = report
