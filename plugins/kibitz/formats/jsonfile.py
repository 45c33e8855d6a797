"""This module reads timed comments from JSON: a site's export, or rows with a time and a text."""

import json
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats import jsonl, live_chat, niconico
from kibitz.formats.columns import CommentColumns, MissingColumn
from kibitz.formats.comment import CUT_OFF, CommentFile
from kibitz.formats.json_node import JsonNode
from kibitz.formats.textfile import read_text
from kibitz.formats.wrong_file_hints import wrong_format_error

_SITES = (
    (live_chat.is_youtube, live_chat.collect_youtube),
    (niconico.is_json, niconico.collect_json),
    (live_chat.is_twitch, live_chat.collect_twitch),
)
_ERROR_KEYS = ("code", "error", "errors", "status", "meta")
_GAP = re.compile(r"[\s\ufeff\x1a\x00]*")  # joined files and crashes leave these characters
_EXPECTED = "niconico, Twitch or YouTube JSON"


def read(path: Path, columns: CommentColumns) -> CommentFile:
    text, result = read_text(path), CommentFile()
    if not text.startswith(("{", "["), _skip_gap(text, 0)):
        raise wrong_format_error(path, text, _EXPECTED)
    for line, document in _documents(text, path, result):
        try:
            _collect(document, columns, path, line, result)
        except ValueError as error:
            raise InputError(path, str(error), line) from error
    return result


def read_lines(path: Path, columns: CommentColumns) -> CommentFile:
    """Read a JSON Lines file. YouTube's chat is JSON Lines too, and is passed on to `read`."""
    result = CommentFile()
    for line, row in jsonl.read_rows(path):
        if "replaychatitemaction" in row:
            return read(path, columns)
        if not columns.is_header(list(row)):
            raise MissingColumn(path, columns.header_problem(list(row)), line)
        try:
            result.add(columns.parse_row(list(row), list(row.values()), line))
        except ValueError as error:
            raise InputError(path, str(error), line) from error
    return result


def _documents(text: str, path: Path, result: CommentFile) -> Iterator[tuple[int | None, JsonNode]]:
    """Yield each JSON document in a text. Its line is None if it is the only document."""
    line, counted_to, start = 1, 0, _skip_gap(text, 0)
    document = JsonNode(None)
    while start < len(text):
        line += text.count("\n", counted_to, start)
        try:
            value, end = jsonl.DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if live_chat.is_youtube(document) and "\n" not in text[start:]:
                result.skipped[CUT_OFF] += 1  # a download that was stopped
                return
            problem = f"is cut off or not JSON at column {error.colno} ({error.msg})"
            raise InputError(path, problem, error.lineno) from error
        except RecursionError as error:
            raise InputError(path, "is nested too deeply", line) from error
        except ValueError as error:
            raise InputError(path, "holds a number too long to read", line) from error
        is_first = document.value is None
        document, counted_to, start = JsonNode(value), start, _skip_gap(text, end)
        yield (None if is_first and start == len(text) else line), document


def _skip_gap(text: str, start: int) -> int:
    gap = _GAP.match(text, start)
    return gap.end() if gap else start


def _collect(
    document: JsonNode, columns: CommentColumns, path: Path, line: int | None, result: CommentFile
) -> None:
    for entry in document if isinstance(document.value, list) else [document]:
        if collect := next((collect for matches, collect in _SITES if matches(entry)), None):
            collect(entry, result)
        elif isinstance(row := entry.value, dict) and columns.is_header(list(row)):
            try:
                result.add(columns.parse_row(list(row), list(row.values()), line))
            except ValueError as error:
                raise ValueError(f"{entry.location} {error}".lstrip()) from error
        elif entry is document and any(map(entry.has, _ERROR_KEYS)):
            raise ValueError(f"holds no comments, perhaps a server's error: {reprlib.repr(row)}")
        else:
            why = columns.header_problem(list(row)) if isinstance(row, dict) else "is not an object"
            problem = f"{entry.location} is not {_EXPECTED}, and as a row {why}"
            raise MissingColumn(path, problem.lstrip(), line)
