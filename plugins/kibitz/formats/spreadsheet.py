"""This module reads timed comments from CSV, TSV and xlsx files, and writes them as CSV."""

import csv
import io
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import Comment, CommentFile
from kibitz.formats.odd_entries import AMBIGUOUS_TIME, MissingColumn, OddEntries, OddEntry
from kibitz.formats.rows import Choice, Header, is_row
from kibitz.formats.sheets import HoursAndMinutes, Row, Sheet, read_table
from kibitz.formats.times import DECIMAL_COMMA

_HEADER = ["time", "text", "sentiment", "generated", "video", "retrieved"]
# A spreadsheet would run such a cell as a formula, so it is written after an apostrophe. A cell
# that has apostrophes before the formula gets one more, so that reading can restore it.
_FORMULA = re.compile(r"'*[-=+@－＝＋＠]")


def read(path: Path, choice: Choice) -> CommentFile:
    odd, is_header = OddEntries(), partial(is_row, choice=choice)
    if all(re.fullmatch(r"[1-9][0-9]{0,3}", name or "") for name in (choice.time, choice.text)):
        sheet, choice = _read_by_position(path, choice, odd)
    else:
        sheet = read_table(path, is_header, odd)
    if sheet.header is None:
        raise odd.error(path) if odd.counts else _no_header_error(sheet, choice, path)
    result, headings = CommentFile(skipped=sheet.skipped, odd=odd), sheet.header
    header = Header(tuple(headings.cells), choice)
    index = header.positions["time"][0]
    times = (cells[index].strip() for _, cells in sheet.rows if index < len(cells))
    decimal_commas = any(map(DECIMAL_COMMA.fullmatch, times))  # then 1,234 means 1.234
    for row in sheet.rows:
        try:
            header.add(_cells(row, headings, header, decimal_commas), row.line, result, None)
        except ValueError as error:
            if is_header(row.cells):  # each of several joined files has its own header
                headings, header = row, Header(tuple(row.cells), choice)
            else:
                odd.add(error, row.line)
    return result


def render(comments: Sequence[Comment]) -> bytes:
    writer = csv.writer(out := io.StringIO())
    width = len(_HEADER) - (not any(each.retrieved for each in comments))
    writer.writerow(_HEADER[:width])
    for each in comments:
        generated, retrieved = (str(flag).lower() for flag in (each.generated, each.retrieved))
        cells = (each.time, each.text, each.sentiment, generated, each.video, retrieved)[:width]
        writer.writerow(f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in cells)
    return out.getvalue().encode("utf-8-sig")  # Excel detects UTF-8 by the byte-order mark


def _cells(row: Row, headings: Row, header: Header, decimal_commas: bool) -> list[str]:
    row.check_fits(headings)
    cells = row.cells + [""] * (len(headings.cells) - len(row.cells))
    index = header.positions["time"][0]
    if isinstance(cells[index], HoursAndMinutes):
        problem = f"the time {cells[index]} is stored as hours and minutes, and may mean minutes"
        advice = "format the column as h:mm:ss, or give seconds"
        raise OddEntry(AMBIGUOUS_TIME, f"{problem} and seconds; {advice}")
    if decimal_commas:
        cells[index] = cells[index].replace(",", ".")
    # Only `render` puts an apostrophe before a formula. In other files, `'-'` is an emoticon.
    if "generated" in header.positions:
        cells = [c[1:] if c.startswith("'") and _FORMULA.match(c) else c for c in cells]
    return cells


def _read_by_position(path: Path, choice: Choice, odd: OddEntries) -> tuple[Sheet, Choice]:
    """Read the sheet, and give it a header made from the column numbers that the user chose."""
    sheet = read_table(path, lambda _: False, odd)
    if not sheet.rows:
        return sheet, choice
    first, unit = sheet.rows[0], choice.unit
    headings = [""] * len(first.cells)
    for field, number in (("time", int(choice.time or 0)), ("text", int(choice.text or 0))):
        if number > len(headings) or headings[number - 1]:
            raise InputError(path, f"has no column {number} for the {field}", first.line)
        headings[number - 1] = field
    if not any(map(str.isdigit, name := first.cells[headings.index("time")])):
        unit = Header(tuple(first.cells), Choice(name, None, unit)).unit
        sheet.skipped["header"] += 1
        del sheet.rows[0]
    return sheet._replace(header=Row(first.line, headings)), Choice(unit=unit)


def _no_header_error(sheet: Sheet, choice: Choice, path: Path) -> InputError:
    if not sheet.rows:
        return InputError(path, "is empty")
    headers = [(Header(tuple(row.cells), choice), row) for row in sheet.rows[:20]]
    header, row = max(headers, key=lambda each: (len(each[0].positions), each[1].filled() > 1))
    advice = "without a header, give --time-column and --text-column as numbers from 1"
    return MissingColumn(path, f"{header.problem()}; {advice}", row.line)
