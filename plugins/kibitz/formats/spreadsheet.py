"""This module reads timed comments from CSV, TSV and xlsx files, and writes them as CSV."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.columns import CommentColumns, MissingColumn
from kibitz.formats.comment import Comment, CommentFile
from kibitz.formats.sheets import HoursAndMinutes, Row, Sheet, read_table
from kibitz.formats.times import has_decimal_commas

_HEADER = ["time", "text", "sentiment", "generated", "video"]
# A spreadsheet would run such a cell as a formula, so it is written after an apostrophe. A cell
# that has apostrophes before the formula gets one more, so that reading can restore it.
_FORMULA = re.compile(r"'*[-=+@－＝＋＠]")


def read(path: Path, columns: CommentColumns) -> CommentFile:
    sheet = read_table(path, columns.is_header)
    if len(columns.chosen) == 2 and all(map(_is_position, columns.chosen.values())):
        sheet, columns = _read_by_position(path, columns), CommentColumns()
    if sheet.header is None:
        raise _no_header_error(sheet, columns, path)
    result, header = CommentFile(skipped=sheet.skipped), sheet.header
    result.skipped.update("above the header" for row in sheet.titles if row.filled() > 1)
    index = columns.time_column(header.cells)
    decimal_commas = has_decimal_commas(row[index] for _, row in sheet.rows if index < len(row))
    for row in sheet.rows:
        try:
            result.add(_parse_row(row, header, columns, decimal_commas))
        except ValueError as error:
            if not columns.is_header(row.cells):
                raise InputError(path, str(error), row.line) from error
            header = row  # each of several joined files has its own header
    return result


def render(comments: Iterable[Comment]) -> bytes:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(_HEADER)
    for each in comments:
        flag = "true" if each.generated else "false"
        cells = (each.time, each.text, each.sentiment, flag, each.video)
        writer.writerow(f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells)
    return out.getvalue().encode("utf-8-sig")  # Excel detects UTF-8 by the byte-order mark


def _parse_row(row: Row, header: Row, columns: CommentColumns, decimal_commas: bool) -> Comment:
    row.check_fits(header)
    cells = row.cells + [""] * (len(header.cells) - len(row.cells))
    index = columns.time_column(header.cells)
    if isinstance(cells[index], HoursAndMinutes):
        raise ValueError(
            f"the time {cells[index]} is stored as hours and minutes, and may mean minutes and "
            "seconds; format the column as h:mm:ss, or give seconds"
        )
    if decimal_commas:
        cells[index] = cells[index].replace(",", ".")
    # Only `render` puts an apostrophe before a formula. In other files, `'-'` is an emoticon.
    if "generated" in columns.locate(tuple(header.cells)):
        cells = [c[1:] if c.startswith("'") and _FORMULA.match(c) else c for c in cells]
    return columns.parse_row(header.cells, cells, row.line)


def _is_position(name: str) -> bool:
    return bool(re.fullmatch(r"[1-9][0-9]{0,3}", name))


def _read_by_position(path: Path, columns: CommentColumns) -> Sheet:
    """Read the sheet, and give it a header made from the column numbers that the user chose."""
    sheet = read_table(path, lambda _: False)
    if not sheet.rows:
        return sheet
    first = sheet.rows[0]
    headings = [""] * len(first.cells)
    for field, number in columns.chosen.items():
        if int(number) > len(headings) or headings[int(number) - 1]:
            raise InputError(path, f"has no column {number} for the {field}", first.line)
        headings[int(number) - 1] = field
    if not any(map(str.isdigit, first.cells[headings.index("time")])):
        sheet.skipped["header"] += 1
        del sheet.rows[0]
    return sheet._replace(header=Row(first.line, headings))


def _no_header_error(sheet: Sheet, columns: CommentColumns, path: Path) -> InputError:
    if not sheet.rows:
        return InputError(path, "is empty")
    nearest = max(
        sheet.rows[:20], key=lambda row: (len(columns.locate(tuple(row.cells))), row.filled() > 1)
    )
    advice = "without a header, give --time-column and --text-column as numbers from 1"
    return MissingColumn(path, f"{columns.header_problem(nearest.cells)}; {advice}", nearest.line)
