"""This module streams the objects of a JSON array or JSON Lines file, which may be gigabytes."""

import io
import json
import reprlib
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import ijson

from kibitz.errors import InputError
from kibitz.formats.jsonl import numbered_lines, parse_row, with_lowercase_keys
from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.textfile import open_bytes

Parsed = TypeVar("Parsed")


def read_objects(
    path: Path, parse: Callable[[dict[str, Any], int | None], Parsed], skipped: Counter[str]
) -> Iterator[Parsed | None]:
    """Yield `parse(object, line)`, with keys in lower case, or None for a record that is odd."""
    number, odd = 0, OddEntries()
    try:
        with open_bytes(path) as file:
            for number, (line, row) in enumerate(_records(file), 1):
                parsed = None
                with odd.skipping(line, f"record {number:,}:"):
                    if not isinstance(row := parse_row(row) if line else row, dict):
                        raise ValueError(f"{reprlib.repr(row)} is no object")
                    parsed = parse(with_lowercase_keys(row.items()), line)
                yield parsed
    except UnicodeError as error:
        problem = f"is not UTF-8, at or after record {number + 1:,}; save it as UTF-8"
        raise InputError(path, problem) from error
    except ijson.JSONError as error:
        problem = f"is cut off or not JSON ({str(error).splitlines()[0]})"
        raise InputError(path, f"record {number + 1:,}: {problem}") from error
    odd.judge(path, number - odd.counts.total(), Counter())
    skipped.update({f"odd records ({reason})": count for reason, count in odd.counts.items()})


def _records(file: Any) -> Iterator[tuple[int | None, Any]]:
    """Yield each line's number and text, or else None and each value of the array."""
    encoding = json.detect_encoding((start := file.peek(100))[:4])
    text = io.TextIOWrapper(file, encoding)
    if not start.decode(encoding, "ignore").lstrip().startswith("["):
        return numbered_lines(text)
    utf8 = SimpleNamespace(read=lambda size: text.read(size).encode())
    return ((None, row) for row in ijson.items(utf8, "item", multiple_values=True, use_float=True))
