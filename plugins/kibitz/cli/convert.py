"""`kibitz convert` rewrites a comment file in another format."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from kibitz.cli.flags import TextColumn, TimeColumn, TimeUnit
from kibitz.formats import READABLE, WRITABLE, check_writable, read_comments, write_comments
from kibitz.formats.ass import MAX_DELAY
from kibitz.formats.odd_entries import describe_skipped

MaxDelay = Annotated[
    float,
    Option(
        metavar="SECONDS",
        help="Thin an ASS file: leave out a comment that would wait longer for room.",
    ),
]


def convert(
    source: Annotated[Path, Argument(metavar="IN", help=f"{', '.join(READABLE)}; gzipped or not.")],
    target: Annotated[
        Path, Argument(metavar="OUT", help=f"The file to write: {', '.join(WRITABLE)}.")
    ],
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    time_unit: TimeUnit = None,
    max_delay: MaxDelay = MAX_DELAY,
) -> None:
    """Convert a file of timed comments to another format."""
    check_writable(target, max_delay)
    found = read_comments(source, time_column, text_column, time_unit)
    count = write_comments(target, found.comments, max_delay)
    summary = f"wrote {count:,} comment{'' if count == 1 else 's'} to {target}"
    reasons = f" ({describe_skipped(found.skipped)})" if found.skipped else ""
    echo(f"{summary}; skipped {found.skipped.total():,}{reasons}", err=True)
