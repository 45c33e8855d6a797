"""This module defines the errors that a user can fix. Commands print them without a traceback."""

from importlib import import_module
from pathlib import Path
from types import ModuleType


class KibitzError(Exception):
    """This error means that Kibitz was given a wrong input or an impossible request."""


class InputError(KibitzError):
    """This error names the file that is wrong, and the line if that is known."""

    def __init__(self, path: Path | str, problem: str, line: int | None = None) -> None:
        super().__init__(path, problem, line)
        self.path, self.problem, self.line = path, problem, line

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}, line {self.line}"
        return f"{place}: {self.problem}"


class ServerError(KibitzError):
    """This error means that the server of an `openai:` model failed, with this HTTP status."""

    def __init__(self, problem: str, status: int | None = None) -> None:
        super().__init__(problem)
        self.status = status


def install_command(extra: str) -> str:
    """Return the command that adds an extra, and leaves the installed fairseq as it is."""
    return f"KIBITZ_KEEP_FAIRSEQ=1 pip install '.[{extra}]'"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise KibitzError(
            f"this needs {error.name}; in a clone of Kibitz, run: {install_command(extra)}"
        ) from error
