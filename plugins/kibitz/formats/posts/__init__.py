"""Files of posts and their comments. A new format is a module and a line in `_READERS`."""

from collections.abc import Callable
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.posts import jsonl, tsv
from kibitz.formats.posts.reply import MAX_POST_LENGTH, PostFile, Reply
from kibitz.formats.registry import format_suffix

__all__ = ["MAX_POST_LENGTH", "PostFile", "Reply", "is_post_file", "read_posts"]

_READERS: dict[str, Callable[[Path], PostFile]] = {
    ".jsonl": jsonl.read,
    ".ndjson": jsonl.read,
    ".tsv": tsv.read,
}


def is_post_file(path: Path) -> bool:
    """Whether the name ends in a known format's suffix. The file is not opened."""
    return format_suffix(path) in _READERS


def read_posts(path: Path) -> PostFile:
    """A file's comments, each with its post, in the file's order."""
    if not is_post_file(path):
        suffixes = ", ".join(_READERS)
        raise InputError(path, f"a post file's name must end in {suffixes}, with or without .gz")
    return _READERS[format_suffix(path)](path)
