"""The flags and the output of the commands that print a report."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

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
