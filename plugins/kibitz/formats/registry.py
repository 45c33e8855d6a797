"""This module picks a file's reader or writer by its suffix. List a new format in its tables."""

import gzip
from collections.abc import Callable, Iterable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats import ass, bilibili, jsonfile, jsonl, sheets, spreadsheet, srt_vtt, xmlfile
from kibitz.formats.columns import CommentColumns
from kibitz.formats.comment import IMPOSSIBLE_TIME, Comment, CommentFile, clean_text
from kibitz.formats.times import MAX_SECONDS, is_possible_time
from kibitz.outputs import atomic_file

_READERS: dict[str, Callable[[Path], CommentFile]] = {
    ".xml": xmlfile.read,
    ".pb": bilibili.read_protobuf,
    ".ass": ass.read,
    ".ssa": ass.read,
    ".srt": srt_vtt.read_srt,
    ".vtt": srt_vtt.read_vtt,
}
_COLUMN_READERS: dict[str, Callable[[Path, CommentColumns], CommentFile]] = {
    ".json": jsonfile.read,
    ".jsonl": jsonfile.read_lines,
    ".ndjson": jsonfile.read_lines,
    **dict.fromkeys(sheets.SUFFIXES, spreadsheet.read),
}
_WRITERS: dict[str, Callable[[Iterable[Comment]], bytes]] = {
    ".xml": bilibili.render_xml,
    ".jsonl": jsonl.render,
    ".ndjson": jsonl.render,
    ".csv": spreadsheet.render,
    ".ass": ass.render,
    ".srt": srt_vtt.render_srt,
    ".vtt": srt_vtt.render_vtt,
}
READABLE = (*_READERS, *_COLUMN_READERS)
WRITABLE = tuple(_WRITERS)

_ONE_VIDEO_ONLY = (".ass", ".srt", ".vtt")
_YT_DLP_TRACKS = (".live_chat", ".danmaku", ".rechat", ".comments")  # between name and suffix


def read_comments(
    path: Path, time_column: str | None = None, text_column: str | None = None
) -> CommentFile:
    """Read a file's comments in order of time. Comments of equal time keep the file's order.

    A column is a heading, a JSON key, or a number from 1. Formats without columns ignore it.
    """
    suffix = require_suffix(path, READABLE, "a comment file")
    if suffix in _READERS:
        result = _READERS[suffix](path)
    else:
        result = _COLUMN_READERS[suffix](path, CommentColumns(time_column, text_column))
    if result.skipped[IMPOSSIBLE_TIME] and not result.comments:
        raise InputError(path, f"has no time between 0 and {MAX_SECONDS:,} seconds")
    result.comments.sort(key=attrgetter("time"))
    return result


def render_comments(suffix: str, comments: Iterable[Comment]) -> bytes:
    """Return the bytes of a file in the format of `suffix`, which is one of `WRITABLE`."""
    return _render(Path(f"comments{suffix}"), comments)


def write_comments(path: Path, comments: Iterable[Comment]) -> None:
    """Write the whole file or nothing. Subtitles are sorted by time; others keep the order."""
    data = _render(path, comments)
    with atomic_file(path) as partial:
        partial.write_bytes(data)


def check_writable(path: Path) -> None:
    """Refuse a name that `write_comments` would refuse, before the work of making comments."""
    require_suffix(path, WRITABLE, "a file to write")
    if path.is_dir():
        raise InputError(path, "is a folder; name a file to write")


def is_comment_file(path: Path) -> bool:
    """Return whether the name is that of a file of timed comments. The file is not opened."""
    return has_suffix(path, READABLE) and not path.name.endswith(".info.json")  # yt-dlp's metadata


def has_suffix(path: Path, suffixes: Iterable[str]) -> bool:
    """Return whether the name has one of the suffixes, and is not an Excel lock file (`~$...`)."""
    return _format_suffix(path) in suffixes and not path.name.startswith("~$")


def require_suffix(path: Path, suffixes: tuple[str, ...], kind: str) -> str:
    """Return the format's suffix (`.xml` for `a.b.XML.gz`), and refuse one not in `suffixes`."""
    if (suffix := _format_suffix(path)) not in suffixes:
        listed = ", ".join(suffixes)
        raise InputError(path, f"the name of {kind} must end in {listed}, with or without .gz")
    return suffix


def strip_format_suffix(path: Path) -> Path:
    """Return `a.b` for `a.b.XML.gz` or `a.b.live_chat.json`. Other files keep their names."""
    if not is_comment_file(path):
        return path
    stem = _without_gz(path).with_suffix("")
    return stem.with_suffix("") if stem.suffix in _YT_DLP_TRACKS else stem


def _render(path: Path, comments: Iterable[Comment]) -> bytes:
    suffix = require_suffix(path, WRITABLE, "a file to write")
    cleaned = [_clean_for_writing(comment, path) for comment in comments]
    if suffix in _ONE_VIDEO_ONLY and len({comment.video for comment in cleaned} - {None}) > 1:
        raise InputError(path, "cannot keep several videos apart; write .jsonl, .csv or .xml")
    data = _WRITERS[suffix](cleaned)
    # The gzip header gets no date, so that equal comments give equal bytes.
    return gzip.compress(data, mtime=0) if _is_gzipped(path) else data


def _clean_for_writing(comment: Comment, path: Path) -> Comment:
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
