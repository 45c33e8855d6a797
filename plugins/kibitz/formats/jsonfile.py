"""This module reads timed comments from JSON: a site's export, or rows with a time and a text."""

import json
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from kibitz.errors import InputError
from kibitz.formats import jsonl, live_chat
from kibitz.formats.comment import CommentFile
from kibitz.formats.odd_entries import MISSING_FIELD, OddEntries, OddEntry
from kibitz.formats.rows import LAYOUTS, Choice, add_row, cached_header, lookup
from kibitz.formats.textfile import read_text, wrong_format_error

_STATUS_PATHS = ("code", "errorCode", "error", "errors", "status", "meta.status")
_TWITCH_TIME = "comments.0.content_offset_seconds"
_SUCCESS = ("0", "200", "ok", "success")
_NICONICO_RECORDS = {"ping", "thread", "leaf", "global_num_res"}  # they stand between the comments
_MAX_PLACE_LENGTH = 200  # this bounds the depth of lists inside lists
_NEXT_DOCUMENT = re.compile(r"[^\s\ufeff\x1a\x00]|\Z")  # joined files and crashes leave these
_TWO_LINES_OF_OBJECTS = re.compile(r"\{.*\n\s*\{")


def read(path: Path, choice: Choice) -> CommentFile:
    text, result = read_text(path), CommentFile()
    if not text.startswith(("{", "["), _skip_gap(text, 0)):
        raise wrong_format_error(path, text, "JSON")
    for line, document in documents(text, path, result.odd):
        _Walker(choice, line, result).add(document, "", None)
    return result


def read_lines(path: Path, choice: Choice) -> CommentFile:
    result = CommentFile()
    for line, row in jsonl.parse_lines(read_text(path), result.odd):
        _Walker(choice, line, result).add(row, "", None)
    return result


class _Walker(NamedTuple):
    """A _Walker looks for rows in one JSON document."""

    choice: Choice
    line: int | None
    result: CommentFile

    def add(self, value: Any, at: str, parent: Any) -> None:
        """Add every row in a value. `at` is its place in the document, for messages."""
        choice, line, result = self
        with result.odd.skipping(line, at):
            if isinstance(value, list) and len(at) < _MAX_PLACE_LENGTH:
                for index, entry in enumerate(value):
                    self.add(entry, f"{at}[{index}]", parent)
            elif not isinstance(value, dict) or len(at) >= _MAX_PLACE_LENGTH:
                raise OddEntry(MISSING_FIELD, f"is {reprlib.repr(value)}, not an object")
            elif live_chat.YOUTUBE_REPLAY in value:
                live_chat.collect_youtube(value, result)
            elif not cached_header(tuple(value), choice).missing:
                add_row(value, choice, line, result, parent)
            elif listed := _listed_rows(value) or (not at and _nested_rows(value, choice)):
                if listed[0] == "data.threads" or lookup(value, _TWITCH_TIME) is not None:
                    choice = Choice(unit=choice.unit)  # these two exports have no columns to name
                _Walker(choice, line, result).add(listed[1], f"{at}.{listed[0]}".lstrip("."), value)
            elif line is None and not at and value.keys() & {"meta", *_STATUS_PATHS}:
                shown = reprlib.repr(value)
                raise ValueError(f"holds no comments, perhaps a server's error: {shown}")
            elif "tStartMs" in value:  # YouTube's captions define their windows in such events
                return
            elif len(value) != 1 or not value.keys() <= _NICONICO_RECORDS:
                add_row(value, choice, line, result, parent)


def _listed_rows(document: dict[str, Any]) -> tuple[str, Any] | None:
    """Return the path of the document's rows, and the rows. Their own keys pick their layout."""
    if isinstance(document.get("chat"), dict):  # niconico's older JSON wraps each row
        return "chat", document["chat"]
    for layout in LAYOUTS.values():
        if layout.rows and isinstance(rows := lookup(document, layout.rows), list):
            states = filter(None, (lookup(document, path) for path in _STATUS_PATHS))
            if not rows and any(str(state).lower() not in _SUCCESS for state in states):
                return None
            if (keys := layout.keys) and "columns" not in document:  # pandas writes "data" too
                rows = [dict(zip(keys, r, strict=False)) if type(r) is list else r for r in rows]
            return layout.rows, rows
    is_empty_chat = "streamer" in document and document.get("comments", "") is None
    return ("comments", []) if is_empty_chat else None


def _nested_rows(
    document: dict[str, Any], choice: Choice, depth: int = 3
) -> tuple[str, Any] | None:
    """Return the path of the first list of rows that have a time and a text, and that list."""
    for key, value in document.items():
        first = lookup(value, "0")
        if isinstance(first, dict) and not cached_header(tuple(first), choice).missing:
            return key, value
        if depth and isinstance(value, dict) and (found := _nested_rows(value, choice, depth - 1)):
            return f"{key}.{found[0]}", found[1]
    return None


def documents(text: str, path: Path, odd: OddEntries) -> Iterator[tuple[int | None, Any]]:
    """Yield each JSON document in a text. Its line is None if it is the only document."""
    line, counted_to, start, is_first = 1, 0, _skip_gap(text, 0), True
    while start < len(text):
        line += text.count("\n", counted_to, start)
        try:
            document, end = jsonl.DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if is_first and not _TWO_LINES_OF_OBJECTS.match(text, start):
                problem = f"is cut off or not JSON at column {error.colno} ({error.msg})"
                raise InputError(path, problem, error.lineno) from error
            yield from jsonl.parse_lines(text[start:], odd, line)  # it is JSON Lines
            return
        except (ValueError, RecursionError) as error:
            problem = "is nested too deeply, or has a number too long"
            raise InputError(path, problem, line) from error
        counted_to, start = start, _skip_gap(text, end)
        yield (None if is_first and start == len(text) else line), document
        is_first = False


def _skip_gap(text: str, start: int) -> int:
    return next(_NEXT_DOCUMENT.finditer(text, start)).start()
