"""This module finds the files in a benchmark's folder, and reads its dictionary."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import clean_text
from kibitz.formats.textfile import read_text

SEPARATOR = "<&&&>"
_SPECIAL_TOKENS = ("<PAD>", "<BOS>", "<EOS>", "<UNK>", SEPARATOR)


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
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(path, f"is not JSON ({error.msg})", error.lineno) from error
    except (ValueError, RecursionError) as error:
        raise InputError(path, "is nested too deeply, or has a number too long") from error
    ids = content.get("word2id") if isinstance(content, dict) else None
    if not isinstance(ids, dict) or not all(isinstance(each, int) for each in ids.values()):
        raise InputError(path, 'needs "word2id", an object that gives each word a whole number')
    listed = [word for word in sorted(ids, key=ids.__getitem__) if word not in _SPECIAL_TOKENS]
    # jieba treats a full-width space as a word, but text that is split at spaces never has it.
    words = [word for word in listed if clean_text(word).split() == [word]]
    skipped["dictionary words with spaces or control characters"] += len(listed) - len(words)
    if not words:
        raise InputError(path, 'has no words in "word2id"')
    return words
