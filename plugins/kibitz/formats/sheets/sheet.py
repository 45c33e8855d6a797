"""This module defines the records that CSV, TSV and xlsx files are all read into."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from kibitz.formats.comment import clean_text

MAX_TITLE_ROWS = 20

HeaderTest = Callable[[Sequence[str]], bool]


class HoursAndMinutes(str):
    """This marks a cell stored as h:mm, such as 1:23. Its author may have meant m:ss."""


class Row(NamedTuple):
    """A Row holds the cells of one row as text, and the line of the file on which it starts."""

    line: int
    cells: list[str]

    def filled(self) -> int:
        """Return the number of cells that are not blank."""
        return sum(bool(clean_text(cell)) for cell in self.cells)

    def check_fits(self, header: "Row") -> None:
        """Raise ValueError if an unquoted delimiter may have moved cells out of their columns."""
        if any(map(clean_text, self.cells[len(header.cells) :])):
            raise ValueError(
                f"has {len(self.cells)} cells under a header of {len(header.cells)}; "
                "put quotes around a cell that holds the delimiter"
            )


class Sheet(NamedTuple):
    """A Sheet holds a file's rows, split at the header. Without one, all are in `rows`."""

    titles: list[Row]  # the rows above the header
    header: Row | None
    rows: list[Row]
    skipped: Counter[str]

    @classmethod
    def of(cls, every_row: Iterable[Row], is_header: HeaderTest) -> "Sheet":
        """Drop the empty rows, and split the others at the header."""
        rows = [row for row in every_row if any(map(clean_text, row.cells))]
        for index, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
            if is_header(row.cells):
                skipped = Counter("above the header" for each in rows[:index] if each.filled() > 1)
                return cls(rows[:index], row, rows[index + 1 :], skipped)
        return cls([], None, rows, Counter())
