"""Picks a file's format by its suffix. A new format is a module and a line in `_FORMATS`."""

import gzip
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Protocol

from kibitz.errors import InputError
from kibitz.formats import bilibili_xml, jsonl
from kibitz.formats.cleaning import clean_text
from kibitz.formats.comment import Comment, CommentFile
from kibitz.formats.times import is_possible_time
from kibitz.outputs import whole_file


class Format(Protocol):
    """What a format's module provides."""

    def read(self, path: Path) -> CommentFile:
        """The file's comments, with clean texts, in the file's order."""

    def render(self, comments: Iterable[Comment]) -> bytes:
        """A whole file of these comments, whose texts are clean."""


_FORMATS: dict[str, Format] = {".xml": bilibili_xml, ".jsonl": jsonl, ".ndjson": jsonl}
WRITABLE = tuple(_FORMATS)


def read_comments(path: Path) -> CommentFile:
    """A file's comments in order of time; those of equal time keep the file's order."""
    found = _format_of(path).read(path)
    found.comments.sort(key=attrgetter("time"))
    return found


def render_comments(suffix: str, comments: Iterable[Comment]) -> bytes:
    """The bytes of a file whose name ends in `suffix`, which is one of `WRITABLE`."""
    path = Path(f"comments{suffix}")
    return _format_of(path).render(_fit_to_write(comment, path) for comment in comments)


def write_comments(path: Path, comments: Iterable[Comment]) -> None:
    """Write comments in the order given, whole or not at all."""
    data = _format_of(path).render(_fit_to_write(comment, path) for comment in comments)
    if _is_gzipped(path):
        data = gzip.compress(data, mtime=0)  # no date, so equal comments give equal bytes
    with whole_file(path) as partial:
        partial.write_bytes(data)


def check_writable(path: Path) -> None:
    """Refuse a name that `write_comments` would refuse, before the work of making comments."""
    _format_of(path)
    if path.is_dir():
        raise InputError(path, "is a folder; name a file to write")


def is_comment_file(path: Path) -> bool:
    """Whether the name ends in a known format's suffix. The file is not opened."""
    return format_suffix(path) in _FORMATS


def format_suffix(path: Path) -> str:
    """`a.b.XML.gz` gives `.xml`."""
    return _without_gz(path).suffix.lower()


def strip_format_suffix(path: Path) -> Path:
    """`a.b.XML.gz` gives `a.b`. A name of no known format stays as it is."""
    return _without_gz(path).with_suffix("") if is_comment_file(path) else path


def _fit_to_write(comment: Comment, path: Path) -> Comment:
    if not is_possible_time(comment.time):
        raise InputError(path, f"cannot hold a comment at {comment.time} seconds")
    sentiment, video = comment.sentiment, comment.video
    return replace(
        comment,
        time=float(comment.time),
        text=clean_text(comment.text),
        sentiment=clean_text(sentiment) if isinstance(sentiment, str) else sentiment,
        video=video and clean_text(video),
    )


def _format_of(path: Path) -> Format:
    if not is_comment_file(path):
        suffixes = ", ".join(_FORMATS)
        raise InputError(path, f"a comment file's name must end in {suffixes}, with or without .gz")
    return _FORMATS[format_suffix(path)]


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if _is_gzipped(path) else path


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
