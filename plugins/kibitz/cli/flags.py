"""This module holds the flags that several commands share, and prints their reports."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import kibitz
from kibitz.decoding.blocklist import read_block_words
from kibitz.errors import InputError

Sentiment = Annotated[
    str,
    Option(
        help="A class such as positive; predicted, the likeliest; mixed, drawn from the model's "
        "prediction; or all, each class."
    ),
]
Seed = Annotated[int | None, Option(help="Makes the result repeatable.")]
BlockWords = Annotated[Path | None, Option(help="Words to keep out, one on a line.")]
LatentTemperature = Annotated[float, Option(help="Below 1 is safer, above 1 more varied.")]
Steering = Annotated[float, Option(help="How hard sotvae_plus steers words to the sentiment.")]
FrameEncoder = Annotated[
    str | None, Option(help="Where the model's frame encoder is, if it has moved.")
]
Beam = Annotated[
    int | None, Option(help="Beam width: 1 under each latent, 10 for a model with none.")
]
TopP = Annotated[float | None, Option(help="Sample each word from this nucleus.")]
NoRepeatNgram = Annotated[int, Option(help="No run of so many tokens comes twice; 0 allows any.")]
Oversample = Annotated[
    int, Option(help="Draw so many times more, and keep a fitting, varied set; 1 keeps all.")
]
Precision = Annotated[str, Option(help="On a CPU: auto, fp32, bf16 or int8.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A checkpoint, or an exported folder.")]


def load(model: Path, command: str, precision: str) -> Any:
    """The model, if `command`, which is `comment` or `reply`, is the one for it."""
    loaded = kibitz.load(model, precision=precision)
    if not hasattr(loaded, command):
        other = "reply" if command == "comment" else "comment"
        raise InputError(model, f"was trained for {loaded.task.name}; use `kibitz {other}`")
    return loaded


def blocked(file: Path | None) -> list[str]:
    return read_block_words(file) if file else []


if TYPE_CHECKING:
    from kibitz.evaluation.report import Report

AsJson = Annotated[bool, Option("--json", help="The same as --format json.")]
Format = Annotated[str | None, Option(help="terminal (the default), markdown, latex or json.")]
Vectors = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="A word2vec, GloVe or fastText text file, for Average, Extrema and Greedy.",
    ),
]


def show(report: "Report", format: str) -> None:
    """In UTF-8, whatever the terminal's encoding."""
    from kibitz.evaluation.tables import render

    sys.stdout.buffer.write(render(report, format).encode(errors="replace") + b"\n")
    sys.stdout.flush()
