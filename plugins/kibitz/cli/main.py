"""This module assembles the subcommands, and reports a user's mistake in one line."""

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
from kibitz.cli.evaluate import evaluate, score
from kibitz.cli.finish import average, export, fit_reranker, index
from kibitz.cli.guard import guard_commands
from kibitz.cli.label import label, moderate
from kibitz.cli.render import render
from kibitz.cli.reply import reply
from kibitz.cli.serve import serve
from kibitz.cli.transcribe import transcribe
from kibitz.errors import KibitzError
from kibitz.process import quiet_the_hub, silence_deprecation_warnings, user_dir_path
from kibitz.training.allocator import reuse_freed_memory

_RUN_A_MODEL = ("bench", "comment", "evaluate", "fit-reranker", "reply", "serve")

app = typer.Typer(
    help="Write many different, fitting comments for a moment of a video, or for a post.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(prepare.app, name="prepare")
app.add_typer(human.app, name="human")
for command in (demo, convert, label, comment, reply, export, serve, evaluate, score, bench):
    app.command()(command)
for command in (render, moderate, transcribe, fit_reranker, index, average):
    app.command()(command)


@app.command()
def user_dir() -> None:
    """Print the folder to pass to fairseq as --user-dir."""
    print(user_dir_path())


guard_commands(app)


@app.callback()
def before_any_command(
    context: typer.Context,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--user-dir", exists=True, help="Registers a third party's model, as in fairseq."
        ),
    ] = None,
) -> None:
    if context.invoked_subcommand in _RUN_A_MODEL:
        reuse_freed_memory()
    if folder:
        from fairseq.utils import import_user_module

        import_user_module(Namespace(user_dir=str(folder)))


def main() -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("kibitz").setLevel(logging.INFO)
    quiet_the_hub()
    silence_deprecation_warnings()
    try:
        app()
    except (KibitzError, OSError) as error:
        sys.exit(f"error: {error}")
