"""This module defines the tables that every format writes. Their numbers are already rounded."""

import math
from dataclasses import astuple, dataclass, field, replace
from typing import NamedTuple

from kibitz.metrics import Estimate

MARK = "*"
PLUS_MINUS = "±"
BASELINES = "Trivial baselines"


class Cell(NamedTuple):
    """A Cell is a figure and its interval, as text. It is `marked` if a test found a difference."""

    value: str
    interval: str = ""
    marked: bool = False


class Line(NamedTuple):
    """A Line is one row of a table: a name, and a cell for each column."""

    name: str
    cells: list[Cell]


@dataclass
class Table:
    """A Table has a line for each model, and below them a line for each trivial baseline."""

    title: str
    columns: list[str]
    lines: list[Line]
    baselines: list[Line] = field(default_factory=list)

    def split(self, most_columns: int) -> list["Table"]:
        """Split into the fewest tables of at most `most_columns` columns, about equal in width."""
        count = math.ceil(len(self.columns) / most_columns)
        size = math.ceil(len(self.columns) / count)
        return [self._part(slice(at, at + size)) for at in range(0, len(self.columns), size)]

    def _part(self, columns: slice) -> "Table":
        return replace(
            self,
            columns=self.columns[columns],
            lines=[Line(name, cells[columns]) for name, cells in self.lines],
            baselines=[Line(name, cells[columns]) for name, cells in self.baselines],
        )


@dataclass
class Document:
    """A Document is several tables, with the text that is printed around them."""

    tables: list[Table]
    legend: str
    notes: list[str] = field(default_factory=list)
    signature: str = ""


def cell_of(
    estimate: Estimate | None, digits: int, marked: bool = False, std: float | None = None
) -> Cell:
    """Round a figure and its interval. `std` is its standard deviation across seeds."""
    if estimate is None:
        return Cell("–")
    value, low, high = (f"{each:.{digits}f}" for each in astuple(estimate))
    if std is not None:
        value += f" {PLUS_MINUS} {std:.{digits}f}"
    return Cell(value, f"({low}, {high})", marked)
