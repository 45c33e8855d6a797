"""This module streams the objects of a JSON array or JSON Lines file, which may be gigabytes."""

import io
import json
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO, TypeVar

from kibitz.errors import InputError
from kibitz.formats.jsonl import DECODER, with_lowercase_keys
from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.textfile import open_bytes

MAX_RECORD_LENGTH = 2**24  # in characters; a record with 100 candidates has a few thousand

_CHUNK_LENGTH = 2**20
_GAP = re.compile(r"[\s,\ufeff\x1a]*")  # joined files leave byte-order marks and Ctrl-Z

Parsed = TypeVar("Parsed")


def read_objects(
    path: Path, parse: Callable[[dict[str, Any], int], Parsed], skipped: Counter[str]
) -> Iterator[Parsed | None]:
    """Yield `parse(object, line)`, with keys in lower case, or None for a record that is odd."""
    number, odd = 1, OddEntries()  # an array often has all its records on one line
    try:
        with open_bytes(path) as file:
            scanner = _Scanner(io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4])))
            for row in scanner.objects():
                parsed = None
                with odd.skipping(scanner.line, f"record {number:,}:"):
                    if isinstance(row, str):
                        raise ValueError(row)
                    parsed = parse(with_lowercase_keys(row.items()), scanner.line)
                yield parsed
                number += 1
    except UnicodeError as error:
        problem = f"is not UTF-8, at or after record {number:,}; save it as UTF-8"
        raise InputError(path, problem) from error
    except ValueError as error:
        raise InputError(path, f"record {number:,}: {error}", scanner.line) from error
    odd.judge(path, number - 1 - odd.counts.total(), Counter())
    skipped.update({f"odd records ({reason})": count for reason, count in odd.counts.items()})


class _Scanner:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._pos = file, "", 0
        self.line = 1

    def objects(self) -> Iterator[dict[str, Any] | str]:
        """Yield each object, or else what is wrong with the value or the line in its place."""
        in_array = False
        while first := self._next_character():
            if first == ("]" if in_array else "["):
                in_array = not in_array
                self._advance(self._pos + 1)
            else:
                row, end = self._decode(in_array)
                yield row
                self._advance(end)
        if in_array:
            raise ValueError("the array has no closing ], so the file may be cut off")

    def _next_character(self) -> str:
        while True:
            if gap := _GAP.match(self._text, self._pos):
                self._advance(gap.end())
            if self._pos < len(self._text) or not self._read_more():
                return self._text[self._pos : self._pos + 1]

    def _decode(self, in_array: bool) -> tuple[dict[str, Any] | str, int]:
        while True:
            try:
                row, end = DECODER.raw_decode(self._text, self._pos)
                return row if isinstance(row, dict) else f"{reprlib.repr(row)} is no object", end
            except RecursionError as error:
                raise ValueError("is nested too deeply") from error
            except json.JSONDecodeError as error:  # the object may continue in the next chunk
                start = reprlib.repr(self._text[self._pos : self._pos + 24])
                problem = f"is not JSON ({error.msg}); it starts with {start}"
                if len(self._text) - self._pos > MAX_RECORD_LENGTH:
                    limit = f"{MAX_RECORD_LENGTH:,} characters"
                    raise ValueError(f"{problem}, or is longer than {limit}") from error
                if self._text.find("\n", error.pos) >= 0 or not self._read_more():
                    if in_array:  # nothing shows where the next record starts
                        raise ValueError(problem) from error
                    return problem, self._text.find("\n", self._pos) + 1 or len(self._text)

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._pos, to)
        self._pos = to

    def _read_more(self) -> bool:
        more = self._file.read(_CHUNK_LENGTH)
        self._text, self._pos = self._text[self._pos :] + more, 0
        return bool(more)
