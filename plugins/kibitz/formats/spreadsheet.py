"""Timed comments in CSV, TSV and xlsx."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import Comment, CommentFile
from kibitz.formats.rows import MissingColumn, TimedColumns
from kibitz.formats.sheets import HoursAndMinutes, Row, Table, read_table
from kibitz.formats.times import has_decimal_commas

_HEADER = ["time", "text", "sentiment", "generated", "video"]
# An apostrophe keeps a spreadsheet from running these. One that is already there gets another.
_FORMULA = re.compile(r"'*[-=+@－＝＋＠]")


def read(path: Path, columns: TimedColumns) -> CommentFile:
    table = read_table(path, columns.is_header)
    if len(columns.chosen) == 2 and all(map(_is_position, columns.chosen.values())):
        table, columns = _by_position(path, columns), TimedColumns()
    if table.header is None:
        raise _no_header(table, columns, path)
    found, header = CommentFile(skipped=table.skipped), table.header
    found.skipped.update("above the header" for row in table.titles if row.filled() > 1)
    at = _time_column(header, columns)
    decimal_commas = has_decimal_commas(cells[at] for _, cells in table.rows if at < len(cells))
    for row in table.rows:
        try:
            found.add(_comment(row, header, columns, decimal_commas))
        except ValueError as error:
            if not columns.is_header(row.cells):
                raise InputError(path, str(error), row.line) from error
            header = row  # joined files bring a header each
    return found


def render(comments: Iterable[Comment]) -> bytes:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(_HEADER)
    for each in comments:
        flag = "true" if each.generated else "false"
        cells = (each.time, each.text, each.sentiment, flag, each.video)
        writer.writerow(f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells)
    return out.getvalue().encode("utf-8-sig")  # Excel needs the mark to see UTF-8


def _comment(row: Row, header: Row, columns: TimedColumns, decimal_commas: bool) -> Comment:
    row.check_fits(header)
    cells = row.cells + [""] * (len(header.cells) - len(row.cells))
    at = _time_column(header, columns)
    if isinstance(cells[at], HoursAndMinutes):
        raise ValueError(
            f"the time {cells[at]} is stored as hours and minutes, and may mean minutes and "
            "seconds; format the column as h:mm:ss, or give seconds"
        )
    if decimal_commas:
        cells[at] = cells[at].replace(",", ".")
    # Only in a table of ours: in others, `'-'` is a face.
    if "generated" in columns.locate(tuple(header.cells)):
        cells = [c[1:] if c.startswith("'") and _FORMULA.match(c) else c for c in cells]
    return columns.comment(header.cells, cells, row.line)


def _time_column(header: Row, columns: TimedColumns) -> int:
    return columns.locate(tuple(header.cells))["time"][0]


def _is_position(name: str) -> bool:
    return bool(re.fullmatch(r"[1-9][0-9]{0,3}", name))


def _by_position(path: Path, columns: TimedColumns) -> Table:
    """The table under a header made from the columns' numbers."""
    table = read_table(path, lambda _: False)
    if not table.rows:
        return table
    first = table.rows[0]
    headings = [""] * len(first.cells)
    for field, number in columns.chosen.items():
        if int(number) > len(headings) or headings[int(number) - 1]:
            raise InputError(path, f"has no column {number} for the {field}", first.line)
        headings[int(number) - 1] = field
    if not any(map(str.isdigit, first.cells[headings.index("time")])):
        table.skipped["header"] += 1
        del table.rows[0]
    return table._replace(header=Row(first.line, headings))


def _no_header(table: Table, columns: TimedColumns, path: Path) -> InputError:
    if not table.rows:
        return InputError(path, "is empty")
    nearest = max(
        table.rows[:20], key=lambda row: (len(columns.locate(tuple(row.cells))), row.filled() > 1)
    )
    advice = "without a header, give --time-column and --text-column as numbers from 1"
    return MissingColumn(path, f"{columns.lack(nearest.cells)}; {advice}", nearest.line)
