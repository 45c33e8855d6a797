"""`kibitz convert`: one comment file into another format."""

from pathlib import Path
from typing import Annotated

import typer

from kibitz.errors import InputError
from kibitz.formats import check_writable, read_comments, write_comments


def convert(
    source: Annotated[
        Path, typer.Argument(metavar="IN", help="Bilibili .xml or .jsonl, gzipped or not.")
    ],
    target: Annotated[
        Path, typer.Argument(metavar="OUT", help="The file to write; its suffix picks the format.")
    ],
) -> None:
    """Convert a file of timed comments to another format."""
    check_writable(target)
    found = read_comments(source)
    if target.exists() and target.samefile(source):
        raise InputError(target, "is also the input, whose colours and senders would be lost")
    write_comments(target, found.comments)
    count = len(found.comments)
    summary = f"wrote {count:,} comment{'' if count == 1 else 's'} to {target}"
    summary += f"; skipped {found.skipped.total():,}"
    if found.skipped:
        reasons = (f"{number:,} {reason}" for reason, number in found.skipped.most_common())
        summary += f" ({', '.join(reasons)})"
    typer.echo(summary, err=True)
