"""This module puts every command under the rule of `kibitz.outputs.guarding`."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from kibitz.errors import InputError
from kibitz.formats import WRITABLE, read_comments
from kibitz.formats.jsonl import read_rows
from kibitz.formats.registry import has_suffix
from kibitz.formats.textfile import open_bytes
from kibitz.outputs import Command, guarding

OUTPUTS = ("out", "target", "html", "samples", "attention_plot")  # any other path is an input


def guard_commands(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.callback = command.callback and _guarded(command.callback)
    for group in app.registered_groups:
        guard_commands(group.typer_instance or typer.Typer())


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        outputs: list[Path] = []
        inputs: list[Path] = []
        for name, value in arguments.items():
            values = value if isinstance(value, list | tuple) else [value]
            paths = outputs if name in OUTPUTS else inputs
            paths += [each for each in values if isinstance(each, Path)]
        with guarding(Command(outputs, inputs, _is_wholly_ours)):
            command(**arguments)

    return run


def _is_wholly_ours(file: Path) -> bool:
    """Tell whether a file shows that it is a report, an average, samples or a generated track."""
    with suppress(InputError), open_bytes(file) as stream:
        start = stream.read(4096)
        if has_suffix(file, (".html", ".htm")):
            return b"<title>Kibitz evaluation</title>" in start
        if start.startswith(b"PK"):
            from kibitz.storage.averaging import is_average

            return is_average(file)
        if start.startswith(b'{"hypotheses"'):
            return all("origins" in row or row.get("generated") for _, row in read_rows(file))
        if has_suffix(file, WRITABLE) and (track := read_comments(file)).comments:
            return all(comment.generated for comment in track.comments) and not +track.skipped
    return False
