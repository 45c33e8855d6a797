"""Posts in TSV, where a quote is text if a script wrote it and syntax if a spreadsheet did."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.posts.reply import PostFile
from kibitz.formats.posts.table import Row, read_table
from kibitz.formats.textfile import read_text

_QUOTED_FIELD = re.compile(r'(?<![^\t\n])"([^"]*(?:""[^"]*)*)"(?![^\t\n])')
_FILLED_FIELD = re.compile(r"[^\t\n]+")
_NEEDS_QUOTES = re.compile(r'["\t\n,]')  # Excel quotes a comma even between tabs
# Joining files leaves byte-order marks before quotes, and Python 3.10's csv refuses NUL.
_STRAY = re.compile("[\ufeff\x1a\x00]")


def read(path: Path) -> PostFile:
    text = io.StringIO(_STRAY.sub("", read_text(path)), newline=None).read()
    lines = text.split("\n")
    if _quotes_are_syntax(text):
        return read_table(_quoted_rows(lines, path), path)
    return read_table((Row(n, line.split("\t")) for n, line in enumerate(lines, start=1)), path)


def _quotes_are_syntax(text: str) -> bool:
    """Spreadsheets leave no quote outside a quoted field, and quote for a reason or throughout."""
    quoted = _QUOTED_FIELD.findall(text)
    if not quoted or '"' in _QUOTED_FIELD.sub("", text):
        return False
    throughout = 2 * len(quoted) > len(_FILLED_FIELD.findall(text))
    return throughout or any(map(_NEEDS_QUOTES.search, quoted))


def _quoted_rows(lines: list[str], path: Path) -> Iterator[Row]:
    reader = csv.reader((line + "\n" for line in lines), dialect="excel-tab")
    start = 1
    try:
        for cells in reader:
            spanned = lines[start - 1 : reader.line_num]
            if len(spanned) > 1 and all(line.count("\t") == 1 for line in spanned):
                raise InputError(
                    path,
                    f"opens a quote that line {reader.line_num} closes, so these lines could be "
                    "one pair or several; remove the quotes, or the tab between them",
                    start,
                )
            yield Row(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(path, f"has a text too long to read ({error})", start) from error
