"""This package reads and writes timed comments. Each format has a module, listed in `registry`."""

from kibitz.formats.comment import Comment, CommentFile, clean_text
from kibitz.formats.odd_entries import MissingColumn
from kibitz.formats.registry import (
    READABLE,
    WRITABLE,
    check_writable,
    is_comment_file,
    read_comments,
    render_comments,
    strip_format_suffix,
    write_comments,
)

__all__ = [
    "READABLE",
    "WRITABLE",
    "Comment",
    "CommentFile",
    "MissingColumn",
    "check_writable",
    "clean_text",
    "is_comment_file",
    "read_comments",
    "render_comments",
    "strip_format_suffix",
    "write_comments",
]
