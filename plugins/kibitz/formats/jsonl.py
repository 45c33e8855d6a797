"""This module reads and writes JSON Lines, which has one JSON object on each line."""

import io
import json
import reprlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kibitz.formats.comment import Comment
from kibitz.formats.fields import optional_fields
from kibitz.formats.odd_entries import CUT_OFF, MALFORMED, OddEntries, OddEntry
from kibitz.formats.textfile import read_text

_LAYOUT = "JSON Lines has one whole {...} object on each line"
# Joining files leaves byte-order marks in the middle, and DOS's `copy` a Ctrl-Z at the end.
_GAP = " \t\n\xa0\u3000,\ufeff\x1a\x00"
DECODER = json.JSONDecoder(strict=False)  # scripts that format rows by hand leave tabs unescaped


def render(comments: Iterable[Comment]) -> bytes:
    rows = ({"time": each.time, "text": each.text, **optional_fields(each)} for each in comments)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each line's number and object, with keys stripped and in lower case. Skip no line."""
    odd = OddEntries()
    for line, row in parse_lines(read_text(path), odd):
        with odd.skipping(line):
            yield line, with_lowercase_keys(row.items())
    if odd.counts:
        raise odd.error(path)


def parse_lines(
    text: str, odd: OddEntries, first_line: int = 1, arrays: bool = False
) -> Iterator[tuple[int, Any]]:
    """Yield each line's number and object. Lines that hold no object go to `odd`."""
    # Unlike str.splitlines, this ends lines at LF, CR LF and CR only.
    for line, source in numbered_lines(io.StringIO(text, newline=None), first_line):
        with odd.skipping(line):
            yield line, parse_row(source, arrays)


def numbered_lines(lines: Iterable[str], first_line: int = 1) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank."""
    return (each for each in enumerate(lines, first_line) if each[1].strip(_GAP))


def parse_row(line: str, arrays: bool = False) -> Any:
    source, reason = line.strip(_GAP), MALFORMED if line.endswith("\n") else CUT_OFF
    if source.startswith("[") and not arrays:
        raise ValueError(f"starts a JSON array; {_LAYOUT}")
    try:
        row = DECODER.decode(source)
    except json.JSONDecodeError as error:
        problem = f"is not JSON at column {error.colno} ({error.msg}); {_LAYOUT}"
        raise OddEntry(reason, problem) from error
    except RecursionError as error:
        raise ValueError("is nested too deeply") from error
    if not isinstance(row, dict | list):
        raise ValueError(f"holds {reprlib.repr(row)}, not an object; {_LAYOUT}")
    return row


def with_lowercase_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Return a dict of the pairs, with its keys stripped and in lower case."""
    row: dict[str, Any] = {}
    for key, value in pairs:
        name = key.strip().lower()
        if name in row and row[name] != value:
            raise ValueError(f"has the key {reprlib.repr(name)} twice, with different values")
        row[name] = value
    return row
