"""This module streams the objects of a JSON array or JSON Lines file, which may be gigabytes."""

import gzip
import json
import re
import reprlib
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO, TypeVar

from kibitz.errors import InputError
from kibitz.formats.jsonl import DECODER, with_lowercase_keys

MAX_RECORD_LENGTH = 2**24  # in characters; a record with 100 candidates has a few thousand

_CHUNK_LENGTH = 2**20
_GAP = re.compile(r"[\s,\ufeff\x1a]*")  # joined files leave byte-order marks and Ctrl-Z

Parsed = TypeVar("Parsed")


def read_objects(path: Path, parse: Callable[[dict[str, Any], int], Parsed]) -> Iterator[Parsed]:
    """Yield `parse(object, line)`, with keys in lower case. Its ValueError becomes InputError."""
    number = 1  # errors give this too, because an array often has all its records on one line
    try:
        with _open(path) as file:
            scanner = _Scanner(file)
            for row in scanner.objects():
                yield parse(with_lowercase_keys(row.items()), scanner.line)
                number += 1
    except UnicodeError as error:
        problem = f"is not UTF-8, at or after record {number:,}; save it as UTF-8"
        raise InputError(path, problem) from error
    except ValueError as error:
        raise InputError(path, f"record {number:,}: {error}", scanner.line) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(path, f"is a damaged gzip file ({error})") from error
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error


def _open(path: Path) -> TextIO:
    with path.open("rb") as file:
        opener: Callable[..., Any] = gzip.open if file.read(2) == b"\x1f\x8b" else open
    with opener(path, "rb") as file:
        encoding = json.detect_encoding(file.read(4))
    return opener(path, "rt", encoding=encoding)


class _Scanner:
    def __init__(self, file: TextIO) -> None:
        self._file, self._text, self._pos = file, "", 0
        self.line = 1

    def objects(self) -> Iterator[dict[str, Any]]:
        in_array = False
        while first := self._next_character():
            if first == ("]" if in_array else "["):
                in_array = not in_array
                self._advance(self._pos + 1)
            elif first == "{":
                row, end = self._decode()
                yield row
                self._advance(end)
            else:
                start = reprlib.repr(self._text[self._pos : self._pos + 24])
                raise ValueError(f"starts with {start}, and not as a JSON object {{...}} does")
        if in_array:
            raise ValueError("the array has no closing ], so the file may be cut off")

    def _next_character(self) -> str:
        while True:
            if gap := _GAP.match(self._text, self._pos):
                self._advance(gap.end())
            if self._pos < len(self._text) or not self._read_more():
                return self._text[self._pos : self._pos + 1]

    def _decode(self) -> tuple[dict[str, Any], int]:
        while True:
            try:
                return DECODER.raw_decode(self._text, self._pos)
            except RecursionError as error:
                raise ValueError("is nested too deeply") from error
            except json.JSONDecodeError as error:  # the object may continue in the next chunk
                problem = f"is not JSON at its character {error.pos - self._pos + 1} ({error.msg})"
                if len(self._text) - self._pos > MAX_RECORD_LENGTH:
                    limit = f"{MAX_RECORD_LENGTH:,} characters"
                    raise ValueError(f"{problem}, or is longer than {limit}") from error
                if not self._read_more():
                    raise ValueError(problem) from error

    def _advance(self, to: int) -> None:
        self.line += self._text.count("\n", self._pos, to)
        self._pos = to

    def _read_more(self) -> bool:
        more = self._file.read(_CHUNK_LENGTH)
        self._text, self._pos = self._text[self._pos :] + more, 0
        return bool(more)
