"""This module finds the files in a benchmark's folder, and reads its dictionary and its JSON."""

import io
import json
import reprlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import ijson

from kibitz.errors import InputError
from kibitz.formats.comment import clean_text
from kibitz.formats.fields import Fields, lookup
from kibitz.formats.jsonl import GAP, Numbered, documents, parse_row
from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.textfile import open_bytes, read_text

SEPARATOR = "<&&&>"
_SPECIAL_TOKENS = ("<PAD>", "<BOS>", "<EOS>", "<UNK>", SEPARATOR)

Parsed = TypeVar("Parsed")


def find_json(folder: Path, names: Sequence[str]) -> Path | None:
    """Return the path of the first of `names` that `folder` holds, gzipped or not."""
    paths = (folder / f"{name}{suffix}" for name in names for suffix in ("", ".gz"))
    return next(filter(Path.exists, paths), None)


def find_splits(folder: Path, names: Sequence[Sequence[str]]) -> list[Path]:
    """Return the training, validation and (if present) test files. `names` has a list for each."""
    if not folder.is_dir():
        raise InputError(folder, f"is not a folder; name the one that holds {names[0][-1]}")
    paths = [find_json(folder, choices) for choices in names]
    for path, choices in zip(paths[:2], names, strict=False):
        if path is None:
            raise InputError(folder, f"has no {' or '.join(choices)}")
    return [path for path in paths if path]


def read_dictionary(path: Path, skipped: Counter[str]) -> list[str]:
    """Return the words in the order of their ids, without special tokens such as `<PAD>`."""
    _, content = next(documents(read_text(path), path, OddEntries()), (None, None))
    ids = lookup(content, "word2id")
    if not isinstance(ids, dict) or not all(isinstance(each, int) for each in ids.values()):
        raise InputError(path, 'needs "word2id", an object that gives each word a whole number')
    listed = [word for word in sorted(ids, key=ids.__getitem__) if word not in _SPECIAL_TOKENS]
    # jieba treats a full-width space as a word, but text that is split at spaces never has it.
    words = [word for word in listed if clean_text(word).split() == [word]]
    skipped["dictionary words with spaces or control characters"] += len(listed) - len(words)
    if not words:
        raise InputError(path, 'has no words in "word2id"')
    return words


def read_objects(
    path: Path, parse: Callable[[Fields, int | None], Parsed], skipped: Counter[str]
) -> Iterator[Parsed | None]:
    """Stream a file of gigabytes: yield `parse(object, line)`, or None for an odd record."""
    number, odd = 0, OddEntries()
    try:
        with open_bytes(path) as file:
            for number, (line, row) in enumerate(_records(file), 1):
                parsed = None
                with odd.skipping(line, f"record {number:,}:"):
                    if not isinstance(row := parse_row(row) if line else row, dict):
                        raise ValueError(f"{reprlib.repr(row)} is no object")
                    parsed = parse(Fields(row, "benchmarks"), line)
                yield parsed
    except UnicodeError as error:
        problem = f"is not UTF-8, at or after record {number + 1:,}; save it as UTF-8"
        raise InputError(path, problem) from error
    except ijson.JSONError as error:
        problem = f"is cut off or not JSON ({str(error).splitlines()[0]})"
        raise InputError(path, f"record {number + 1:,}: {problem}") from error
    odd.judge(path, number - odd.counts.total(), Counter())
    skipped.update({f"odd records ({reason})": count for reason, count in odd.counts.items()})


def _records(file: Any) -> Numbered:
    """Yield each line's number and text, or else None and each value of the array."""
    encoding = json.detect_encoding((start := file.peek(100))[:4])
    text = io.TextIOWrapper(file, encoding)
    if not start.decode(encoding, "ignore").lstrip().startswith("["):
        return (each for each in enumerate(text, 1) if each[1].strip(GAP))
    utf8 = SimpleNamespace(read=lambda size: text.read(size).encode())
    return ((None, row) for row in ijson.items(utf8, "item", multiple_values=True, use_float=True))
