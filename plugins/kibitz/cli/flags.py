"""This module holds what several commands share: flags, and the code that acts on them."""

import io
import logging
import sys
from collections.abc import Callable, Collection
from dataclasses import fields
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import kibitz
from kibitz.decoding.blocklist import read_block_words
from kibitz.decoding.options import Connection
from kibitz.errors import InputError
from kibitz.formats import textfile
from kibitz.formats.examples import read_examples
from kibitz.options import written_type

logger = logging.getLogger(__name__)

MAX_SEED, MAX_COUNT = 2**63 - 1, 10**9
STDIN = "standard input"  # its name in messages
MODEL_HELP = "A checkpoint, an export (its folder or hub name), hf:NAME, openai:NAME, or starter."
_FILE_READERS = {"block_words": read_block_words, "examples": read_examples}


def model_name(text: str) -> str | Path:
    """Keep `starter` as a name, since a Path could not tell it from the folder `./starter`."""
    return text if text == kibitz.STARTER else Path(text)


FrameEncoder = Annotated[
    str | None, Option(help="Where the model's frame encoder is, if it has moved.")
]
Speech = Annotated[
    str | None,
    Option(metavar="whisper:SIZE", help="Recognize the speech of a video that has no subtitles."),
]
Precision = Annotated[str, Option(help="auto, fp32, bf16, fp16 (for a GPU) or int8 (for a CPU).")]
Model = Annotated[
    Path,
    Argument(metavar="MODEL", help="A checkpoint, an export (its folder or hub name), or hf:NAME."),
]
AnyModel = Annotated[Any, Argument(metavar="[MODEL]", parser=model_name, help=MODEL_HELP)]
TimeColumn = Annotated[
    str | None, Option(metavar="NAME", help="A table's column of times, or its number.")
]
TextColumn = Annotated[
    str | None, Option(metavar="NAME", help="A table's column of comments, or its number.")
]
TimeUnit = Annotated[
    str | None, Option(metavar="s|ds|cs|ms", help="The unit of times that are plain numbers.")
]
AsJson = Annotated[bool, Option("--json", help="The same as --format json.")]
Format = Annotated[str | None, Option(help="terminal (the default), markdown, latex or json.")]
Vectors = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A word2vec, GloVe or fastText text file, for Average, Extrema and Greedy.",
    ),
]


def with_flags(config: type, only: Collection[str] = (), besides: Collection[str] = ()) -> Any:
    """Give a command a flag for each field of the dataclass `config` that it does not declare.

    Those that the user gives reach the command as `**options`, and are checked before it starts.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = {k: v for k, v in signature(command).parameters.items() if v.kind != v.VAR_KEYWORD}
        added = {}
        for field in fields(config):
            if (name := field.name) not in (*own, *besides) and (name in only or not only):
                text = field.metadata["help"]
                option = Option(
                    *["-n"] * (name == "n"),
                    help=f"{text[0].upper()}{text[1:]}.",
                    show_default=field.default not in (None, ()) and str(field.default),
                )
                kind = Path if name in _FILE_READERS else written_type(field)
                annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
                added[name] = Parameter(
                    name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation
                )

        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: v for name in added if (v := arguments.pop(name, None)) is not None}
            for name in given.keys() & _FILE_READERS.keys():
                given[name] = _FILE_READERS[name](given[name])
            shared = {each.name: arguments.get(each.name) for each in fields(config)}
            config(**{name: v for name, v in shared.items() if v is not None} | given)
            command(**arguments, **given)

        run.__signature__ = signature(command).replace(parameters=[*(own | added).values()])  # type: ignore[attr-defined]
        run.__annotations__ = {name: each.annotation for name, each in (own | added).items()}
        return run

    return decorate


def pop_connection(options: dict[str, Any]) -> dict[str, Any]:
    """Take the flags of a `Connection`, which are for `kibitz.load`, out of a command's options."""
    return {
        each.name: options.pop(each.name) for each in fields(Connection) if each.name in options
    }


def load_for_command(
    model: str | Path, command: str, precision: str, options: dict[str, Any]
) -> Any:
    """Load a model for `comment` or `reply`, and refuse one that was trained for the other."""
    loaded = kibitz.load(
        model, precision=precision, replies=command == "reply", **pop_connection(options)
    )
    if command != (own := "reply" if loaded.abilities.posts else "comment"):
        raise InputError(model, f"was trained for {loaded.abilities.task}; use `kibitz {own}`")
    return loaded


def read_lines(file: Path | None, noun: str) -> list[str]:
    """Return the lines of `file`, or of standard input. `noun` says what a line holds."""
    if file is None and sys.stdin.isatty():
        logger.info("Type a %s a line, then Ctrl-D.", noun)
    text = textfile.read_text(file) if file else textfile.decode(sys.stdin.buffer.read(), STDIN)
    # Not str.splitlines, which also cuts at separators that a comment may hold, such as U+2028.
    return list(io.StringIO(text, newline=None))


def print_report(report: Any, format: str) -> None:
    """Print a report in UTF-8, whatever the terminal's encoding."""
    from kibitz.evaluation.tables import render

    sys.stdout.buffer.write(render(report, format).encode(errors="replace") + b"\n")
    sys.stdout.flush()
