"""These patches supply and check the flags of fairseq's commands, and set up their process."""

import argparse
import logging
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import cache, wraps
from pathlib import Path
from types import TracebackType
from typing import Any

import torch
from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.models import distributed_fairseq_model

from kibitz.core.task import TASKS
from kibitz.errors import KibitzError
from kibitz.outputs import atomic_file
from kibitz.process import quiet_the_hub, silence_deprecation_warnings
from kibitz.training.allocator import reuse_freed_memory
from kibitz.training.command_defaults import defaults_for
from kibitz.training.command_flags import settle
from kibitz.training.flag_rules import GENERATE, INTERACTIVE, TRAIN, VALIDATE

# A parser belongs to the first of these commands whose flag it has.
_COMMANDS = {"buffer_size": INTERACTIVE, "nbest": GENERATE, "path": VALIDATE, "lr": TRAIN}


def apply() -> None:
    _supply_and_check_flags()
    _allow_torch_ddp_on_cpu()


def _supply_and_check_flags() -> None:
    """Take default flags from the data, the architecture and the checkpoint, and check the rest."""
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
        offered = {action.dest for action in parser._actions}
        command = next((name for flag, name in _COMMANDS.items() if flag in offered), None)
        if not command or not (defaults := defaults_for(argv, command)):
            return parse(parser, input_args, parse_known, suppress_defaults, modify_parser)

        if input_args is None:  # a program that passes its own flags is not one of the commands
            set_up_process()
            parser.usage = argparse.SUPPRESS  # or a hundred lines of it come before each error
        if command == GENERATE and (module := command_module(GENERATE)):
            _write_results_whole(module)

        def modify(parser: argparse.ArgumentParser) -> None:
            parser.set_defaults(**defaults)
            if modify_parser is not None:
                modify_parser(parser)

        # Help waits until the model, the task and the criterion have added their flags.
        rest = [word for word in argv if word not in ("-h", "--help")]
        parsed = parse(parser, rest, parse_known, suppress_defaults, modify)
        if len(rest) < len(argv):
            parser.parse_args(["--help"])
        args = parsed[0] if parse_known else parsed
        if suppress_defaults:  # these become fairseq-validate's overrides
            seed = vars(args).get("seed", defaults.get("seed"))
            args.seed = vars(args).get("fixed_validation_seed", seed)
        elif args.task in TASKS:
            settle(command, parser, rest, args)
        return parsed

    options.parse_args_and_arch = parse_with_defaults


def command_module(command: str) -> Any:
    """Return the module of a command that is running, also under `python -m`, or else None."""
    name, main = f"fairseq_cli.{command}", sys.modules["__main__"]
    return main if getattr(main.__spec__, "name", None) == name else sys.modules.get(name)


@cache
def _write_results_whole(module: Any) -> None:
    """Give each shard its own file. fairseq also empties the file before it can fail."""
    main = module.main

    @wraps(main)
    def generate(args: Any) -> Any:
        if not (isinstance(args, argparse.Namespace) and args.task in TASKS and args.results_path):
            return main(args)
        shard = f".shard{args.shard_id}" if args.num_shards > 1 else ""
        path = Path(args.results_path, f"generate-{args.gen_subset}{shard}.txt")
        with atomic_file(path) as unfinished, unfinished.open("w", encoding="utf-8") as results:
            return module._main(convert_namespace_to_omegaconf(args), results)

    module.main = generate


def _allow_torch_ddp_on_cpu() -> None:
    """Let the default DDP back end train on CPUs. fairseq names a GPU even if there is none."""
    wrappers: Any = distributed_fairseq_model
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
        if _is_users_mistake(error):
            print(f"error: {str(error).strip()}".replace("\n", " "), file=sys.stderr)
        else:
            fallback(kind, error, trace)

    sys.excepthook = report


def _is_users_mistake(error: BaseException) -> bool:
    """fairseq checks many flags itself, by an assertion or an error that has a message."""
    if isinstance(error, KibitzError | ImportError):
        return True
    if isinstance(error, OSError):
        return bool(error.filename)
    *_, (file, _, _, line) = traceback.extract_tb(error.__traceback__) or [("", 0, "", "")]
    is_check = isinstance(error, AssertionError) or (line or "").startswith("raise")
    is_fairseqs = is_check and {"fairseq", "fairseq_cli"} & {*Path(file).parts}
    return bool(is_fairseqs and error.args)
