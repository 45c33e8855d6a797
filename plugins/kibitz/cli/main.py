"""Assembles the subcommands, and turns a user's mistake into one line on standard error."""

import logging
import sys
from argparse import Namespace
from pathlib import Path
from typing import Annotated

import typer

from kibitz.cli import human, prepare
from kibitz.cli.bench import bench
from kibitz.cli.comment import comment
from kibitz.cli.convert import convert
from kibitz.cli.demo import demo
from kibitz.cli.evaluate import evaluate
from kibitz.cli.export import export
from kibitz.cli.label import label
from kibitz.cli.reply import reply
from kibitz.cli.score import score
from kibitz.cli.serve import serve
from kibitz.cli.user_dir import user_dir
from kibitz.errors import KibitzError

app = typer.Typer(
    help="Write many different, fitting comments for a moment of a video, or for a post.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(prepare.app, name="prepare")
app.add_typer(human.app, name="human")
for command in (
    demo,
    convert,
    label,
    comment,
    reply,
    export,
    serve,
    evaluate,
    score,
    bench,
    user_dir,
):
    app.command()(command)


@app.callback()
def register(
    folder: Annotated[
        Path | None,
        typer.Option(
            "--user-dir", exists=True, help="Registers a third party's model, as in fairseq."
        ),
    ] = None,
) -> None:
    if folder:
        from fairseq.utils import import_user_module

        import_user_module(Namespace(user_dir=str(folder)))


def main() -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("kibitz").setLevel(logging.INFO)
    try:
        app()
    except (KibitzError, OSError) as error:
        sys.exit(f"error: {error}")
