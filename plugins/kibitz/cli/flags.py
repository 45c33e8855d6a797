"""This module holds what several commands share: flags, and the code that acts on them."""

import io
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import kibitz
from kibitz.decoding.blocklist import read_block_words
from kibitz.errors import InputError
from kibitz.formats import textfile

if TYPE_CHECKING:
    from kibitz.evaluation.report import Report

logger = logging.getLogger(__name__)

STDIN = "standard input"  # its name in messages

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
Steering = Annotated[
    float, Option(help="How hard a model that can steers its words to the sentiment.")
]
FrameEncoder = Annotated[
    str | None, Option(help="Where the model's frame encoder is, if it has moved.")
]
Speech = Annotated[
    str | None,
    Option(metavar="whisper:SIZE", help="Recognize the speech of a video that has no subtitles."),
]
Beam = Annotated[
    int | None, Option(help="Beam width: 1 under each latent, 10 for a model with none.")
]
TopP = Annotated[float | None, Option(help="Sample each word from this nucleus.")]
NoRepeatNgram = Annotated[int, Option(help="No run of so many tokens comes twice; 0 allows any.")]
Oversample = Annotated[
    int, Option(help="Draw so many times more, and keep a fitting, varied set; 1 keeps all.")
]
Source = Annotated[
    str | None,
    Option(
        metavar="written|retrieved|both",
        help="Retrieved comments are real ones from training. A model with a reranker and an "
        "index uses both.",
    ),
]
Precision = Annotated[str, Option(help="auto, fp32, bf16, fp16 (for a GPU) or int8 (for a CPU).")]
Model = Annotated[
    Path,
    Argument(
        metavar="MODEL", help="A checkpoint, an exported folder, or hf:NAME for a pretrained model."
    ),
]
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


def load_for_command(model: Path, command: str, precision: str) -> Any:
    """Load a model for `comment` or `reply`, and refuse one that was trained for the other."""
    loaded = kibitz.load(model, precision=precision, replies=command == "reply")
    if not hasattr(loaded, command):
        other = "reply" if command == "comment" else "comment"
        raise InputError(model, f"was trained for {loaded.task.name}; use `kibitz {other}`")
    return loaded


def block_list(file: Path | None) -> list[str]:
    return read_block_words(file) if file else []


def read_lines(file: Path | None, noun: str) -> list[str]:
    """Return the lines of `file`, or of standard input. `noun` says what a line holds."""
    if file is None and sys.stdin.isatty():
        logger.info("Type a %s a line, then Ctrl-D.", noun)
    text = textfile.read_text(file) if file else textfile.decode(sys.stdin.buffer.read(), STDIN)
    # Not str.splitlines, which also cuts at separators that a comment may hold, such as U+2028.
    return list(io.StringIO(text, newline=None))


def print_report(report: "Report", format: str) -> None:
    """Print a report in UTF-8, whatever the terminal's encoding."""
    from kibitz.evaluation.tables import render

    sys.stdout.buffer.write(render(report, format).encode(errors="replace") + b"\n")
    sys.stdout.flush()
