"""This module shows progress bars on standard error, so that they never mix with results."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import Progress as Bars
from rich.progress import TimeRemainingColumn

Item = TypeVar("Item")
Progress = Callable[[Sequence[Any]], Iterable[Any]]  # `iter`, or `progress` with a description
_SECONDS_BETWEEN_DRAWS = 0.2
_CONSOLE = Console(stderr=True)  # one for all, so that a bar can run inside another


def progress(items: Sequence[Item], description: str) -> Iterable[Item]:
    """Yield the items, and draw the bar between them.

    It has no thread that redraws it. A loop that fails leaves its bar to the garbage collector,
    which could then close it inside that very thread, and so block every later bar.
    """
    columns = (*Bars.get_default_columns()[:-1], TimeRemainingColumn(elapsed_when_finished=True))
    with Bars(*columns, console=_CONSOLE, auto_refresh=False) as bars:
        task, drawn = bars.add_task(description, total=len(items)), time.monotonic()
        for item in items:
            yield item
            bars.advance(task)
            if time.monotonic() - drawn > _SECONDS_BETWEEN_DRAWS:
                bars.refresh()
                drawn = time.monotonic()
