"""This module puts every command under the rule of `kibitz.outputs.guarding`."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import typer

from kibitz.outputs import guarding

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
        with guarding(outputs, inputs):
            command(**arguments)

    return run
