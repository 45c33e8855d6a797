"""Files of posts and their comments."""

from pathlib import Path

from kibitz.formats import sheets
from kibitz.formats.posts import jsonl, table
from kibitz.formats.posts.reply import MAX_POST_LENGTH, PostFile, Reply
from kibitz.formats.registry import has_suffix, known_suffix

__all__ = ["MAX_POST_LENGTH", "PostFile", "Reply", "is_post_file", "read_posts"]

_SUFFIXES = (".jsonl", ".ndjson", *sheets.SUFFIXES)


def is_post_file(path: Path) -> bool:
    """Whether the name ends in a known format's suffix. The file is not opened."""
    return has_suffix(path, _SUFFIXES)


def read_posts(
    path: Path, post_column: str | None = None, text_column: str | None = None
) -> PostFile:
    """A file's comments, each with its post, in the file's order. The columns are for tables."""
    if known_suffix(path, _SUFFIXES, "a post file") in sheets.SUFFIXES:
        return table.read(path, post_column, text_column)
    return jsonl.read(path)
