"""This module parses CSV and TSV text, and detects its delimiter and its use of quotes."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.sheets.sheet import MAX_TITLE_ROWS, HeaderTest, Row, Sheet
from kibitz.formats.textfile import wrong_format_error

_DELIMITERS = "\t,;|，"
_QUOTED_FIELD = re.compile(r'(?<![^\t\n])"([^"]*(?:""[^"]*)*)"(?![^\t\n])')
_FILLED_FIELD = re.compile(r"[^\t\n]+")
_NEEDS_QUOTES = re.compile(r'["\t\n,]')  # Excel quotes a comma even between tabs
# Joining files leaves byte-order marks before quotes, and Python 3.10's csv refuses NUL.
_STRAY_CHARACTERS = re.compile("[\ufeff\x1a\x00]")
_SEP_LINE = re.compile(r'\A"?sep=(.)"?$', re.MULTILINE)
_JSON_OR_MARKUP = re.compile(r'\s*(?:\[?\s*\{\s*"\w+"\s*:|<\?xml|<!doctype|<html)', re.IGNORECASE)
_MAX_HEADER_LENGTH = 10_000


def parse(text: str, path: Path, is_header: HeaderTest, odd: OddEntries) -> Sheet:
    text = io.StringIO(_STRAY_CHARACTERS.sub("", text), newline=None).read()
    if _JSON_OR_MARKUP.match(text):
        raise wrong_format_error(path, text, "a table")
    hint = _SEP_LINE.match(text)
    lines = text[hint.end() if hint else 0 :].split("\n")
    delimiter = (
        hint[1] if hint and hint[1] in _DELIMITERS else _detect_delimiter(lines, path, is_header)
    )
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
