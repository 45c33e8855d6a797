"""This module reads CSV, TSV and xlsx files as rows of text, whatever the rows hold."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from defusedxml import DefusedXmlException

from kibitz.errors import InputError
from kibitz.formats.comment import clean_text
from kibitz.formats.fields import as_text
from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.textfile import HAS_ENTITY, check_size, decode, read_bytes, wrong_format_error

SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_TITLE_ROWS = 20
MAX_CELLS = 10_000_000  # in a workbook; this counts empty cells too, which take no room in the file

_DELIMITERS = "\t,;|，"
_QUOTED_FIELD = re.compile(r'(?<![^\t\n])"([^"]*(?:""[^"]*)*)"(?![^\t\n])')
_FILLED_FIELD = re.compile(r"[^\t\n]+")
_NEEDS_QUOTES = re.compile(r'["\t\n,]')  # Excel quotes a comma even between tabs
# Joining files leaves byte-order marks before quotes, and Python 3.10's csv refuses NUL.
_STRAY_CHARACTERS = re.compile("[\ufeff\x1a\x00]")
_SEP_LINE = re.compile(r'\A"?sep=(.)"?$', re.MULTILINE)
_JSON_OR_MARKUP = re.compile(r'\s*(?:\[?\s*\{\s*"\w+"\s*:|<\?xml|<!doctype|<html)', re.IGNORECASE)
_MAX_HEADER_LENGTH = 10_000

HeaderTest = Callable[[Sequence[str]], object]  # its result is true for the cells of a header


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
                return cls(row, rows[index + 1 :], skipped)
        return cls(None, rows, Counter())


def read_table(path: Path, is_header: HeaderTest, odd: OddEntries) -> Sheet:
    """Read a sheet, whatever its suffix. `is_header` picks the header, delimiter and sheet."""
    data = read_bytes(path)
    if data.startswith(b"PK\x03\x04"):
        return _read_workbook(data, path, is_header)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(path, "is an .xls workbook, or has a password; save it as plain .xlsx")
    text = io.StringIO(_STRAY_CHARACTERS.sub("", decode(data, path)), newline=None).read()
    if _JSON_OR_MARKUP.match(text):
        raise wrong_format_error(path, text, "a table")
    hint = _SEP_LINE.match(text)
    lines = text[hint.end() if hint else 0 :].split("\n")
    stated = hint[1] if hint and hint[1] in _DELIMITERS else None
    delimiter = stated or _detect_delimiter(lines, path, is_header)
    if delimiter == "\t" and not _uses_csv_quoting(text):
        return Sheet.of((Row(n, line.split("\t")) for n, line in enumerate(lines, 1)), is_header)
    return Sheet.of(_quoted_rows(lines, delimiter, odd), is_header)


def _detect_delimiter(lines: list[str], path: Path, is_header: HeaderTest) -> str:
    """Return the delimiter that gives a header, else a tab for `.tsv`, else the commonest one."""
    filled = (line[:_MAX_HEADER_LENGTH] for line in lines if line.strip(f" {_DELIMITERS}"))
    top = list(islice(filled, MAX_TITLE_ROWS + 1))
    for line in top:
        for delimiter in _DELIMITERS:
            if is_header(next(csv.reader([line], delimiter=delimiter))):
                return delimiter
    if ".tsv" in map(str.lower, path.suffixes):
        return "\t"
    return max("\t,;", key=lambda each: (sum(each in line for line in top), each == "\t"))


def _uses_csv_quoting(text: str) -> bool:
    """Return whether a TSV's quotes enclose cells (from a spreadsheet) or are text (a script).

    A spreadsheet leaves no quote outside a quoted cell. It quotes all cells, or those that need it.
    """
    quoted = _QUOTED_FIELD.findall(text)
    if not quoted or '"' in _QUOTED_FIELD.sub("", text):
        return False
    mostly_quoted = 2 * len(quoted) > len(_FILLED_FIELD.findall(text))
    return mostly_quoted or any(map(_NEEDS_QUOTES.search, quoted))


def _quoted_rows(lines: list[str], delimiter: str, odd: OddEntries) -> Iterator[Row]:
    """Yield the rows. One with a quote out of place is mended, or else costs only its own line."""
    start = failed_at = 0
    while start < len(lines):
        # Up to the last failure, each line is read alone, so that none is scanned many times.
        end = len(lines) if start >= failed_at else start + 1
        reader = _reader(map(lines.__getitem__, range(start, end)), delimiter)
        try:
            cells = next(reader)
            tabs = [line.count("\t") for line in lines[start : start + reader.line_num]]
            with odd.skipping(start + 1):
                if delimiter == "\t" and len(tabs) > 1 and min(tabs) == max(tabs) > 0:
                    raise ValueError(
                        f"opens a quote that line {start + len(tabs)} closes, so these lines could "
                        "be one row or several; remove the quotes, or the tab between them"
                    )
                yield Row(start + 1, cells)
            start += reader.line_num
        except csv.Error:
            failed_at = max(failed_at, start + reader.line_num - 1)
            with odd.skipping(start + 1):
                yield Row(start + 1, _with_inner_quotes(lines[start], delimiter))
            start += 1


def _with_inner_quotes(line: str, delimiter: str) -> list[str]:
    """Return the cells of a line whose writer did not double the quotes inside a quoted cell."""
    cell = f'(?<![^{delimiter}])"(.{{0,2000}}?)"(?=[{delimiter}](?! )| *$)'
    mended = re.sub(cell, lambda inner: '"' + inner[1].replace('"', '""') + '"', line)
    try:
        return next(_reader([mended], delimiter))
    except csv.Error as error:
        problem = f"has a quote out of place, or a cell too long ({error})"
        raise ValueError(f'{problem}; inside quotes, write " as ""') from error


def _reader(lines: Iterable[str], delimiter: str) -> Any:
    ended = (line.rstrip(" ") + "\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)


def _read_workbook(data: bytes, path: Path, is_header: HeaderTest) -> Sheet:
    """Return the one visible sheet that has a header, or else the first that is not empty."""
    try:
        # The declared sizes can be trusted, because zipfile unpacks no more than they say.
        check_size(sum(e.file_size for e in zipfile.ZipFile(io.BytesIO(data)).infolist()), path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # openpyxl warns about styles and extensions
            sheets = {name: Sheet.of(rows, is_header) for name, rows in _sheets(data, path)}
    except InputError:
        raise
    except Exception as error:  # a damaged file can make openpyxl raise nearly anything
        if isinstance(error.__cause__ or error, DefusedXmlException):  # it parses with defusedxml
            raise InputError(path, HAS_ENTITY) from error
        raise InputError(path, "is damaged or not a workbook; save it again as .xlsx") from error
    if len(names := [name for name, sheet in sheets.items() if sheet.header and sheet.rows]) > 1:
        problem = f"has comments on the sheets {names[0]!r} and {names[1]!r}"
        raise InputError(path, f"{problem}; save each sheet as a file of its own")
    used = [sheet for sheet in sheets.values() if sheet.header or sheet.rows]
    best = max(used, key=lambda each: bool(each.header), default=Sheet.of([], is_header))
    sheet = sheets[names[0]] if names else best
    sheet.skipped.update("other sheet" for _ in used[1:])
    return sheet


def _sheets(data: bytes, path: Path) -> Iterator[tuple[str, list[Row]]]:
    """Yield each visible sheet's name and rows. A formula gives its saved result."""
    sheets, results = defaultdict(list), _cells_by_row(data, path, results=True)
    for (name, line), cells in _cells_by_row(data, path, results=False):
        if any(cell.data_type == "f" for cell in cells):
            # A comment such as `=。=` is stored as a formula with no result, and stays as typed.
            saved = next(row for place, row in results if place == (name, line))
            pairs = zip(cells, saved, strict=True)
            cells = [typed if e.value is None or e.data_type == "e" else e for typed, e in pairs]
        if any(texts := list(map(_cell_text, cells))):
            sheets[name].append(Row(line, texts))
    for name, rows in sheets.items():  # rows are stored without their last, empty cells
        width = max(len(row.cells) for row in rows)
        _check_cells(width * len(rows), path)
        yield name, [Row(line, cells + [""] * (width - len(cells))) for line, cells in rows]


def _cells_by_row(data: bytes, path: Path, results: bool) -> Iterator[tuple[tuple[str, int], Any]]:
    from openpyxl import load_workbook  # it is slow to import

    book = load_workbook(io.BytesIO(data), read_only=True, data_only=results, keep_links=False)
    count = 0
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # some programs declare them wrongly
            for line, cells in enumerate(sheet.iter_rows(), 1):
                _check_cells(count := count + max(len(cells), 5), path)  # an empty row costs too
                yield (sheet.title, line), cells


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
    return as_text(value) if value is None or isinstance(value, float) else str(value)
