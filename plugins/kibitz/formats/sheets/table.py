"""The records that every kind of sheet reads into."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from kibitz.formats.comment import clean_text

MAX_TITLE_ROWS = 20

HeaderTest = Callable[[Sequence[str]], bool]


class HoursAndMinutes(str):
    """A cell shown as 1:23, which a spreadsheet takes for hours and a person may not have meant."""


class Row(NamedTuple):
    line: int
    cells: list[str]

    def filled(self) -> int:
        return sum(bool(clean_text(cell)) for cell in self.cells)

    def check_fits(self, header: "Row") -> None:
        """Raise ValueError if an unquoted delimiter may have moved cells out of their columns."""
        if any(map(clean_text, self.cells[len(header.cells) :])):
            raise ValueError(
                f"has {len(self.cells)} cells under a header of {len(header.cells)}; "
                "put quotes around a cell that holds the delimiter"
            )


class Table(NamedTuple):
    titles: list[Row]  # above the header
    header: Row | None
    rows: list[Row]
    skipped: Counter[str]

    @classmethod
    def of(cls, every_row: Iterable[Row], is_header: HeaderTest) -> "Table":
        """Drop the empty rows, and split the others at the header."""
        rows = [row for row in every_row if any(map(clean_text, row.cells))]
        for index, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
            if is_header(row.cells):
                return cls(rows[:index], row, rows[index + 1 :], Counter())
        return cls([], None, rows, Counter())
