"""Tells the kinds of JSON apart: the sites' own, and rows in an array or one a line."""

import json
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats import jsonl, niconico, twitch, youtube
from kibitz.formats.comment import CUT_OFF, CommentFile
from kibitz.formats.node import Node
from kibitz.formats.rows import MissingColumn, TimedColumns
from kibitz.formats.textfile import read_text
from kibitz.formats.wrong_file_hints import wrong_kind

_SITES = (youtube, niconico, twitch)
_ERROR_KEYS = ("code", "error", "errors", "status", "meta")
_GAP = re.compile(r"[\s\ufeff\x1a\x00]*")  # as joining files and crashes leave
_KIND = "niconico, Twitch or YouTube JSON"


def read(path: Path, columns: TimedColumns) -> CommentFile:
    text, found = read_text(path), CommentFile()
    if not text.startswith(("{", "["), _skip_gap(text, 0)):
        raise wrong_kind(path, text, _KIND)
    for line, document in _documents(text, path, found):
        try:
            _collect(document, columns, path, line, found)
        except ValueError as error:
            raise InputError(path, str(error), line) from error
    return found


def read_lines(path: Path, columns: TimedColumns) -> CommentFile:
    """A file named as JSON Lines, which YouTube's chat also is."""
    found = CommentFile()
    for line, row in jsonl.read_rows(path):
        if "replaychatitemaction" in row:
            return read(path, columns)
        if not columns.is_header(list(row)):
            raise MissingColumn(path, columns.lack(list(row)), line)
        try:
            found.add(columns.comment(list(row), list(row.values()), line))
        except ValueError as error:
            raise InputError(path, str(error), line) from error
    return found


def _documents(text: str, path: Path, found: CommentFile) -> Iterator[tuple[int | None, Node]]:
    """The documents that follow one another in a text, each with its line if there are several."""
    line, counted, start = 1, 0, _skip_gap(text, 0)
    document = Node(None)
    while start < len(text):
        line += text.count("\n", counted, start)
        try:
            value, end = jsonl.DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if youtube.recognises(document) and "\n" not in text[start:]:
                found.skipped[CUT_OFF] += 1  # a download that was stopped
                return
            problem = f"is cut off or not JSON at column {error.colno} ({error.msg})"
            raise InputError(path, problem, error.lineno) from error
        except RecursionError as error:
            raise InputError(path, "is nested too deeply", line) from error
        except ValueError as error:
            raise InputError(path, "holds a number too long to read", line) from error
        is_first = document.value is None
        document, counted, start = Node(value), start, _skip_gap(text, end)
        yield (None if is_first and start == len(text) else line), document


def _skip_gap(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _collect(
    document: Node, columns: TimedColumns, path: Path, line: int | None, found: CommentFile
) -> None:
    for entry in document if isinstance(document.value, list) else [document]:
        if site := next((site for site in _SITES if site.recognises(entry)), None):
            site.collect(entry, found)
        elif isinstance(row := entry.value, dict) and columns.is_header(list(row)):
            try:
                found.add(columns.comment(list(row), list(row.values()), line))
            except ValueError as error:
                raise ValueError(f"{entry.place} {error}".lstrip()) from error
        elif entry is document and any(map(entry.has, _ERROR_KEYS)):
            raise ValueError(f"holds no comments, perhaps a server's error: {reprlib.repr(row)}")
        else:
            lack = columns.lack(list(row)) if isinstance(row, dict) else "is not an object"
            problem = f"{entry.place} is not {_KIND}, and as a row {lack}"
            raise MissingColumn(path, problem.lstrip(), line)
