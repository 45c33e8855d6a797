"""These patches give fairseq's commands their default flags, and set up their process."""

import argparse
import logging
import os
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from pathlib import Path
from types import TracebackType
from typing import Any

import torch
from fairseq import options

from kibitz.errors import KibitzError
from kibitz.process import quiet_the_hub, silence_deprecation_warnings
from kibitz.storage.checkpoints import read_saved
from kibitz.training.allocator import reuse_freed_memory
from kibitz.training.command_defaults import defaults_for
from kibitz.training.validation import LARGER_IS_BETTER


def apply() -> None:
    _supply_defaults()
    _allow_torch_ddp_on_cpu()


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
        silence_deprecation_warnings()
        argv = sys.argv[1:] if input_args is None else input_args
        if not (defaults := defaults_for(argv)):
            return parse(parser, input_args, parse_known, suppress_defaults, modify_parser)

        if input_args is None:  # a program that passes its own flags is not one of the commands
            set_up_process()

        def modify(parser: argparse.ArgumentParser) -> None:
            parser.set_defaults(**defaults)
            if modify_parser is not None:
                modify_parser(parser)

        # Help waits until the model, the task and the criterion have added their flags.
        rest = [word for word in argv if word not in ("-h", "--help")]
        args = parse(parser, rest, parse_known, suppress_defaults, modify)
        if len(rest) < len(argv):
            parser.parse_args(["--help"])
        if suppress_defaults:
            return args
        _shard_generation(args)
        _read_bf16_as_precision(args, argv)
        _set_up_validation(args)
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


def _set_up_validation(args: Any) -> None:
    """Give fairseq-validate the checkpoint's batch size, and refuse a flag that it would ignore."""
    is_validate = getattr(args, "path", None) and not hasattr(args, "nbest")
    if is_validate and getattr(args, "precision", "auto") not in ("auto", "fp32"):
        raise KibitzError("fairseq-validate has no --precision; `kibitz evaluate` has")
    if is_validate and args.batch_size is None and args.max_tokens is None:
        trained = read_saved(Path(args.path)).training
        args.batch_size, args.max_tokens = trained.get("batch_size"), trained.get("max_tokens")


def _read_bf16_as_precision(args: Any, argv: Sequence[str]) -> None:
    """Make --bf16 the same as --precision bf16. fairseq takes it to mean a TPU."""
    if args.bf16 and "--tpu" not in argv and hasattr(args, "precision"):
        args.precision = "bf16"
        args.bf16 = args.memory_efficient_bf16 = args.tpu = False


def _allow_torch_ddp_on_cpu() -> None:
    """Let the default DDP back end train on CPUs. fairseq names a GPU even if there is none."""
    wrappers: Any = import_module("fairseq.models.distributed_fairseq_model")
    wrap = wrappers.DistributedDataParallel

    def wrap_on_any_device(module: torch.nn.Module, **named: Any) -> Any:
        if next(module.parameters()).is_cpu:
            named |= {"device_ids": None, "output_device": None}
        return wrap(module, **named)

    wrappers.DistributedDataParallel = wrap_on_any_device


def set_up_process() -> None:
    """Make the changes to a whole process that a command may make, and a library may not."""
    reuse_freed_memory()
    quiet_the_hub()
    if logging.root.level == logging.DEBUG:  # importing fairseq-fixed sets that, unasked
        logging.root.setLevel(os.environ.get("LOGLEVEL", "INFO").upper())
    silence_deprecation_warnings()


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
