"""This package reads files of posts and their comments, in JSON Lines, CSV, TSV or xlsx."""

from pathlib import Path

from kibitz.formats import sheets
from kibitz.formats.posts import jsonl, spreadsheet
from kibitz.formats.posts.reply import MAX_POST_LENGTH, PostFile, Reply
from kibitz.formats.registry import has_suffix, require_suffix

__all__ = ["MAX_POST_LENGTH", "PostFile", "Reply", "is_post_file", "read_posts"]

_SUFFIXES = (".jsonl", ".ndjson", *sheets.SUFFIXES)


def is_post_file(path: Path) -> bool:
    """Return whether the name ends in a known format's suffix. The file is not opened."""
    return has_suffix(path, _SUFFIXES)


def read_posts(
    path: Path, post_column: str | None = None, text_column: str | None = None
) -> PostFile:
    """Read each comment with its post, in the file's order. JSON Lines ignores the columns."""
    if require_suffix(path, _SUFFIXES, "a post file") in sheets.SUFFIXES:
        return spreadsheet.read(path, post_column, text_column)
    return jsonl.read(path)
