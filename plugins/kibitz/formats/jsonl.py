"""This module parses JSON Lines, which has one object on each line, and joined JSON documents."""

import json
import re
import reprlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kibitz.errors import InputError
from kibitz.formats.comment import Comment
from kibitz.formats.fields import optional_fields
from kibitz.formats.odd_entries import CUT_OFF, MALFORMED, OddEntries, OddEntry
from kibitz.formats.textfile import numbered_lines, read_text, wrong_format_error

_LAYOUT = "JSON Lines has one whole {...} object on each line"
# Joining files leaves byte-order marks in the middle, and DOS's `copy` a Ctrl-Z at the end.
GAP = " \t\n\xa0\u3000,\ufeff\x1a\x00"
_NEXT_DOCUMENT = re.compile(r"[^\s\ufeff\x1a\x00]|\Z")
_TWO_LINES_OF_OBJECTS = re.compile(r"\{.*\n\s*\{")
_DECODER = json.JSONDecoder(strict=False)  # scripts that format rows by hand leave tabs unescaped

Numbered = Iterator[tuple[int | None, Any]]  # values, each after its line if it has one of its own


def render(comments: Iterable[Comment]) -> bytes:
    rows = ({"time": each.time, "text": each.text, **optional_fields(each)} for each in comments)
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def read_rows(path: Path) -> Numbered:
    """Yield each line's number and object, with keys stripped and in lower case. Skip no line."""
    odd = OddEntries()
    for line, row in parse_lines(read_text(path), odd):
        with odd.skipping(line):
            yield line, _with_lowercase_keys(row)
    if odd.counts:
        raise odd.error(path)


def parse_lines(text: str, odd: OddEntries, first: int = 1, arrays: bool = False) -> Numbered:
    """Yield each line's number and object. Lines that hold no object go to `odd`."""
    for line, source in numbered_lines(text, first):
        if source.strip(GAP):
            with odd.skipping(line):
                yield line, parse_row(source, arrays)


def parse_row(line: str, arrays: bool = False) -> Any:
    source, reason = line.strip(GAP), MALFORMED if line.endswith("\n") else CUT_OFF
    if source.startswith("[") and not arrays:
        raise ValueError(f"starts a JSON array; {_LAYOUT}")
    try:
        row = _DECODER.decode(source)
    except json.JSONDecodeError as error:
        problem = f"is not JSON at column {error.colno} ({error.msg}); {_LAYOUT}"
        raise OddEntry(reason, problem) from error
    except RecursionError as error:
        raise ValueError("is nested too deeply") from error
    if not isinstance(row, dict | list):
        raise ValueError(f"holds {reprlib.repr(row)}, not an object; {_LAYOUT}")
    return row


def _with_lowercase_keys(row: dict[str, Any]) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for key, value in row.items():
        if (name := key.strip().lower()) in lowered and lowered[name] != value:
            raise ValueError(f"has the key {reprlib.repr(name)} twice, with different values")
        lowered[name] = value
    return lowered


def documents(text: str, path: Path, odd: OddEntries) -> Numbered:
    """Yield each JSON document in a text. Its line is None if it is the only document."""
    line, counted_to, start, is_first = 1, 0, _skip_gap(text, 0), True
    if not text.startswith(("{", "["), start):
        raise wrong_format_error(path, text, "JSON")
    while start < len(text):
        line += text.count("\n", counted_to, start)
        try:
            document, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if is_first and not _TWO_LINES_OF_OBJECTS.match(text, start):
                problem = f"is cut off or not JSON at column {error.colno} ({error.msg})"
                raise InputError(path, problem, error.lineno) from error
            yield from parse_lines(text[start:], odd, line)  # it is JSON Lines
            return
        except (ValueError, RecursionError) as error:
            problem = "is nested too deeply, or has a number too long"
            raise InputError(path, problem, line) from error
        counted_to, start = start, _skip_gap(text, end)
        yield (None if is_first and start == len(text) else line), document
        is_first = False


def _skip_gap(text: str, start: int) -> int:
    return next(_NEXT_DOCUMENT.finditer(text, start)).start()
