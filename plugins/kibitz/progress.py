"""This module shows progress bars on standard error, so that they never mix with results."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
Progress = Callable[[Sequence[Any]], Iterable[Any]]  # `iter`, or `progress` with a description
_CONSOLE = Console(stderr=True)  # one for all, so that a bar can run inside another


def progress(items: Sequence[Item], description: str) -> Iterable[Item]:
    return track(items, description, console=_CONSOLE, refresh_per_second=2)
