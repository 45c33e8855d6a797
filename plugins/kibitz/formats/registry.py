"""Picks a file's format by its suffix. A new format is a module and a line in a table here."""

import gzip
from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats import (
    ass,
    bilibili_protobuf,
    bilibili_xml,
    jsonfile,
    jsonl,
    sheets,
    spreadsheet,
    srt,
    webvtt,
    xmlfile,
)
from kibitz.formats.comment import IMPOSSIBLE_TIME, Comment, CommentFile, clean_text
from kibitz.formats.rows import TimedColumns
from kibitz.formats.times import MAX_SECONDS, is_possible_time
from kibitz.outputs import whole_file

_READERS: dict[str, Callable[[Path], CommentFile]] = {
    ".xml": xmlfile.read,
    ".pb": bilibili_protobuf.read,
    ".ass": ass.read,
    ".ssa": ass.read,
    ".srt": srt.read,
    ".vtt": webvtt.read,
}
_COLUMN_READERS: dict[str, Callable[[Path, TimedColumns], CommentFile]] = {
    ".json": jsonfile.read,
    ".jsonl": jsonfile.read_lines,
    ".ndjson": jsonfile.read_lines,
    **dict.fromkeys(sheets.SUFFIXES, spreadsheet.read),
}
_WRITERS: dict[str, Callable[[Iterable[Comment]], bytes]] = {
    ".xml": bilibili_xml.render,
    ".jsonl": jsonl.render,
    ".ndjson": jsonl.render,
    ".csv": spreadsheet.render,
    ".ass": ass.render,
    ".srt": srt.render,
    ".vtt": webvtt.render,
}
READABLE = (*_READERS, *_COLUMN_READERS)
WRITABLE = tuple(_WRITERS)

_ONE_VIDEO_ONLY = (".ass", ".srt", ".vtt")
_YT_DLP_TRACKS = (".live_chat", ".danmaku", ".rechat", ".comments")  # between name and suffix


def read_comments(
    path: Path, time_column: str | None = None, text_column: str | None = None
) -> CommentFile:
    """A file's comments in order of time; those of equal time keep the file's order.

    The columns are headings, keys, or numbers from 1. Formats without columns ignore them.
    """
    suffix = known_suffix(path, READABLE, "a comment file")
    if suffix in _READERS:
        found = _READERS[suffix](path)
    else:
        found = _COLUMN_READERS[suffix](path, TimedColumns(time_column, text_column))
    if found.skipped[IMPOSSIBLE_TIME] and not found.comments:
        raise InputError(path, f"has no time between 0 and {MAX_SECONDS:,} seconds")
    found.comments.sort(key=attrgetter("time"))
    return found


def render_comments(suffix: str, comments: Iterable[Comment]) -> bytes:
    """The bytes of a file whose name ends in `suffix`, which is one of `WRITABLE`."""
    return _render(Path(f"comments{suffix}"), comments)


def write_comments(path: Path, comments: Iterable[Comment]) -> None:
    """Write comments whole or not at all: subtitles in order of time, others as given."""
    data = _render(path, comments)
    with whole_file(path) as partial:
        partial.write_bytes(data)


def check_writable(path: Path) -> None:
    """Refuse a name that `write_comments` would refuse, before the work of making comments."""
    known_suffix(path, WRITABLE, "a file to write")
    if path.is_dir():
        raise InputError(path, "is a folder; name a file to write")


def is_comment_file(path: Path) -> bool:
    """Whether the name is that of a file of timed comments. The file is not opened."""
    return has_suffix(path, READABLE) and not path.name.endswith(".info.json")  # from yt-dlp


def has_suffix(path: Path, suffixes: Iterable[str]) -> bool:
    """Excel keeps a lock file named `~$...` beside an open workbook, which does not count."""
    return _format_suffix(path) in suffixes and not path.name.startswith("~$")


def known_suffix(path: Path, suffixes: tuple[str, ...], kind: str) -> str:
    """`a.b.XML.gz` gives `.xml`, if that is among `suffixes`."""
    if (suffix := _format_suffix(path)) not in suffixes:
        listed = ", ".join(suffixes)
        raise InputError(path, f"the name of {kind} must end in {listed}, with or without .gz")
    return suffix


def strip_format_suffix(path: Path) -> Path:
    """`a.b.XML.gz` and `a.b.live_chat.json` give `a.b`. Other kinds of name stay as they are."""
    if not is_comment_file(path):
        return path
    stem = _without_gz(path).with_suffix("")
    return stem.with_suffix("") if stem.suffix in _YT_DLP_TRACKS else stem


def _render(path: Path, comments: Iterable[Comment]) -> bytes:
    suffix = known_suffix(path, WRITABLE, "a file to write")
    fitted = [_fit_to_write(comment, path) for comment in comments]
    if suffix in _ONE_VIDEO_ONLY and len({comment.video for comment in fitted} - {None}) > 1:
        raise InputError(path, "cannot keep several videos apart; write .jsonl, .csv or .xml")
    data = _WRITERS[suffix](fitted)
    # No date, so that equal comments give equal bytes.
    return gzip.compress(data, mtime=0) if _is_gzipped(path) else data


def _fit_to_write(comment: Comment, path: Path) -> Comment:
    if not is_possible_time(comment.time):
        raise InputError(path, f"cannot hold a comment at {comment.time} seconds")
    sentiment, video = comment.sentiment, comment.video
    return replace(
        comment,
        time=abs(float(comment.time)),  # no -0.0
        text=clean_text(comment.text),
        sentiment=clean_text(sentiment) if isinstance(sentiment, str) else sentiment,
        video=video and clean_text(video),
    )


def _format_suffix(path: Path) -> str:
    return _without_gz(path).suffix.lower()


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if _is_gzipped(path) else path


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
