"""`kibitz average` writes the mean of a run's last checkpoints as a new checkpoint."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from kibitz.errors import KibitzError


def average(
    checkpoints: Annotated[
        list[Path],
        Argument(metavar="CHECKPOINTS", help="Two or more checkpoints, or a run's --save-dir."),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The new checkpoint.")],
    last: Annotated[
        int | None, Option(min=2, help="Of a folder, take only so many of the latest.")
    ] = None,
) -> None:
    """Average the weights of several checkpoints of one model."""
    from kibitz.storage.averaging import average_checkpoints, latest_checkpoints

    if len(checkpoints) == 1 and checkpoints[0].is_dir():
        checkpoints = latest_checkpoints(checkpoints[0], last)
    elif last:
        raise KibitzError("--last chooses from a run's folder; name only that folder")
    average_checkpoints(checkpoints, out)
    echo(f"averaged {', '.join(path.name for path in checkpoints)} into {out}", err=True)
