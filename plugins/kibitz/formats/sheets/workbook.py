"""xlsx workbooks. openpyxl parses through defusedxml, which refuses entities."""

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
from kibitz.formats.sheets.table import HeaderTest, HoursAndMinutes, Row, Table

MAX_CELLS = 10_000_000  # with the gaps, which take no room in the file


def parse(data: bytes, path: Path, is_header: HeaderTest) -> Table:
    """The one visible sheet that has a header, or else the first that has anything."""
    tables = {name: Table.of(rows, is_header) for name, rows in _sheets(data, path).items()}
    filled = [table for table in tables.values() if table.header or table.rows]
    headed = [name for name, table in tables.items() if table.header and table.rows]
    if len(headed) > 1:
        problem = f"has comments on the sheets {headed[0]!r} and {headed[1]!r}"
        raise InputError(path, f"{problem}; save each sheet as a file of its own")
    if not filled:
        return Table.of([], is_header)
    table = tables[headed[0]] if headed else max(filled, key=lambda each: bool(each.header))
    if len(filled) > 1:
        table.skipped["other sheet"] = len(filled) - 1
    return table


def _sheets(data: bytes, path: Path) -> dict[str, list[Row]]:
    try:
        # zipfile unpacks no more than a member declares.
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        textfile.check_size(sum(member.file_size for member in members), path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions
            return _read_sheets(data, path)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever damage happens to raise
        if isinstance(error.__cause__ or error, DefusedXmlException):
            raise InputError(path, "declares an entity, and those are never expanded") from error
        raise InputError(path, "is damaged or not a workbook; save it again as .xlsx") from error


def _read_sheets(data: bytes, path: Path) -> dict[str, list[Row]]:
    sheets: dict[str, list[Row]] = {}
    formulas: dict[tuple[str, int], list[int]] = {}
    for name, line, cells in _rows(data, path, results=False):
        sheets.setdefault(name, []).append(Row(line, [_text(cell) for cell in cells]))
        if places := [at for at, cell in enumerate(cells) if cell.data_type == "f"]:
            formulas[name, line] = places
    # A comment such as `=。=` is stored as a formula with no result, and stays as typed.
    for name, line, cells in _rows(data, path, results=True) if formulas else ():
        for at in formulas.get((name, line), ()):
            if cells[at].value is not None and cells[at].data_type != "e":
                sheets[name][line - 1].cells[at] = _text(cells[at])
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


def _text(cell: Any) -> str:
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
