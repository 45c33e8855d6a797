"""This module reads xlsx workbooks. openpyxl parses with defusedxml, which refuses XML entities."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

import openpyxl
from defusedxml import DefusedXmlException

from kibitz.errors import InputError
from kibitz.formats import textfile
from kibitz.formats.sheets.sheet import HeaderTest, HoursAndMinutes, Row, Sheet

MAX_CELLS = 10_000_000  # this counts empty cells too, which take no room in the file


def parse(data: bytes, path: Path, is_header: HeaderTest) -> Sheet:
    """Return the one visible sheet that has a header, or else the first that is not empty."""
    sheets = {name: Sheet.of(rows, is_header) for name, rows in _load_sheets(data, path).items()}
    non_empty = [sheet for sheet in sheets.values() if sheet.header or sheet.rows]
    with_header = [name for name, sheet in sheets.items() if sheet.header and sheet.rows]
    if len(with_header) > 1:
        problem = f"has comments on the sheets {with_header[0]!r} and {with_header[1]!r}"
        raise InputError(path, f"{problem}; save each sheet as a file of its own")
    best = max(non_empty, key=lambda each: bool(each.header), default=Sheet.of([], is_header))
    sheet = sheets[with_header[0]] if with_header else best
    if len(non_empty) > 1:
        sheet.skipped["other sheet"] = len(non_empty) - 1
    return sheet


def _load_sheets(data: bytes, path: Path) -> dict[str, list[Row]]:
    try:
        # The declared sizes can be trusted, because zipfile unpacks no more than they say.
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        textfile.check_size(sum(member.file_size for member in members), path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # openpyxl warns about styles and extensions
            return _read_sheets(data, path)
    except InputError:
        raise
    except Exception as error:  # a damaged file can make openpyxl raise nearly anything
        if isinstance(error.__cause__ or error, DefusedXmlException):
            raise InputError(path, "declares an entity, and those are never expanded") from error
        raise InputError(path, "is damaged or not a workbook; save it again as .xlsx") from error


def _read_sheets(data: bytes, path: Path) -> dict[str, list[Row]]:
    sheets: dict[str, list[Row]] = {}
    formulas: dict[tuple[str, int], list[int]] = {}
    for name, line, cells in _rows(data, path, results=False):
        sheets.setdefault(name, []).append(Row(line, [_cell_text(cell) for cell in cells]))
        if columns := [column for column, cell in enumerate(cells) if cell.data_type == "f"]:
            formulas[name, line] = columns
    # A comment such as `=。=` is stored as a formula with no result, and stays as typed.
    for name, line, cells in _rows(data, path, results=True) if formulas else ():
        for column in formulas.get((name, line), ()):
            if cells[column].value is not None and cells[column].data_type != "e":
                sheets[name][line - 1].cells[column] = _cell_text(cells[column])
    for rows in sheets.values():  # rows are stored without their last, empty cells
        rows[:] = [row for row in rows if any(row.cells)]
        width = max((len(row.cells) for row in rows), default=0)
        _check_cells(width * len(rows), path)
        for row in rows:
            row.cells.extend([""] * (width - len(row.cells)))
    return sheets


def _rows(data: bytes, path: Path, *, results: bool) -> Iterator[tuple[str, int, tuple[Any, ...]]]:
    book = openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=results, keep_links=False
    )
    count = 0
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # some programs declare them wrongly
            for line, cells in enumerate(sheet.iter_rows(), 1):
                count += max(len(cells), 5)  # an empty row costs memory too
                _check_cells(count, path)
                yield sheet.title, line, cells


def _check_cells(count: int, path: Path) -> None:
    if count > MAX_CELLS:
        raise InputError(path, f"spans more than {MAX_CELLS:,} cells; split it, or save it as CSV")


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, timedelta) and value >= timedelta():
        minutes, milliseconds = divmod(round(value.total_seconds() * 1000), 60_000)
        clock = f"{minutes // 60}:{minutes % 60:02}"
        if not milliseconds and "s" not in cell.number_format.lower():
            return HoursAndMinutes(clock)
        return f"{clock}:{milliseconds / 1000:06.3f}".removesuffix(".000")
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)
