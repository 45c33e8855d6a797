"""This module picks a file's reader or writer by its suffix. List a new format in its tables."""

import logging
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from statistics import mean, median, median_low

from kibitz.errors import InputError, KibitzError
from kibitz.formats import ass, cues, jsonfile, jsonl, protobuf, spreadsheet, xmlfile
from kibitz.formats.ass import MAX_DELAY
from kibitz.formats.comment import Comment, CommentFile, clean_text
from kibitz.formats.odd_entries import IMPOSSIBLE_TIME
from kibitz.formats.rows import Choice
from kibitz.formats.sheets import SUFFIXES as TABLE_SUFFIXES
from kibitz.formats.textfile import open_bytes, packed
from kibitz.formats.times import MAX_SECONDS, UNITS_PER_SECOND, is_possible_time
from kibitz.outputs import check_file_name, write_file

logger = logging.getLogger(__name__)

_READERS: dict[str, Callable[[Path], CommentFile]] = {
    ".xml": xmlfile.read,
    **dict.fromkeys((".pb", ".bin"), protobuf.read),
    ".txt": cues.read_twitch_text,
    **dict.fromkeys((".ass", ".ssa"), ass.read),
    ".srt": cues.read_srt_or_vtt,
    ".vtt": partial(cues.read_srt_or_vtt, is_vtt=True),
}
_COLUMN_READERS: dict[str, Callable[[Path, Choice], CommentFile]] = {
    ".json": jsonfile.read,
    **dict.fromkeys((".jsonl", ".ndjson"), partial(jsonfile.read, as_lines=True)),
    **dict.fromkeys(TABLE_SUFFIXES, spreadsheet.read),
}
_SPEECH_READERS: dict[str, Callable[[Path], CommentFile]] = {
    ".lrc": partial(cues.read_with_ffmpeg, demuxer="lrc"),
    ".sbv": partial(cues.read_with_ffmpeg, demuxer="subviewer"),
    **dict.fromkeys((".smi", ".sami"), partial(cues.read_with_ffmpeg, demuxer="sami")),
    **dict.fromkeys((".ttml", ".dfxp", ".itt", ".srv1", ".srv2", ".srv3", ".ytt"), xmlfile.read),
    **dict.fromkeys((".json3", ".bcc"), partial(jsonfile.read, choice=Choice())),
}
WRITERS: dict[str, Callable[[list[Comment]], bytes]] = {
    ".xml": xmlfile.render,
    **dict.fromkeys((".jsonl", ".ndjson"), jsonl.render),
    ".csv": spreadsheet.render,
    ".ass": ass.render,
    ".srt": cues.render_srt,
    ".vtt": cues.render_vtt,
}
READABLE, WRITABLE = (*_READERS, *_COLUMN_READERS), tuple(WRITERS)
SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", *_SPEECH_READERS)

# Most files with these suffixes hold something else, so their first bytes must show comments.
_STARTS = {
    ".bin": re.compile(rb"\A\n[\x80-\xff]?[\x01-\x7f][\x08\x10]"),
    ".txt": re.compile(cues.TWITCH_LINE.pattern.encode()),
}
_LATE_START_HOURS, _MAX_LINE_SECONDS = 3, 100
# A stream of many hours has busy chat. Late times with wide gaps are more likely milliseconds.
_DOUBTFUL_SECONDS, _DOUBTFUL_SPREAD = 2 * 3600, 2e6  # the mean time; that times the usual gap
_YT_DLP_TRACKS = (".live_chat", ".danmaku", ".rechat", ".comments")  # between name and suffix

# A function is called only if the length is needed, with the video that the rows name, if any.
VideoLength = float | Callable[[str | None], float | None] | None


def read_comments(
    path: Path,
    time_column: str | None = None,
    text_column: str | None = None,
    time_unit: str | None = None,
    *,
    as_written: bool = False,
    video_seconds: VideoLength = None,
) -> CommentFile:
    """Read a file's comments in order of time. Comments of equal time keep the file's order.

    A column is a heading, a JSON key, or a number from 1. Formats without columns ignore it.
    `time_unit` (s, ds, cs or ms) is for plain numbers in a column whose unit is not known.
    `as_written` keeps names and notices in the texts, as the subtitles of speech need.
    `video_seconds` is the video's length, which shows whether plain numbers are milliseconds.
    """
    if time_unit is not None and time_unit not in UNITS_PER_SECOND:
        raise KibitzError(f"--time-unit is one of {', '.join(UNITS_PER_SECOND)}, not {time_unit!r}")
    suffix = require_suffix(path, READABLE + tuple(_SPEECH_READERS) * as_written, "a comment file")
    if reader := _READERS.get(suffix) or _SPEECH_READERS.get(suffix):
        result = reader(path)
    else:
        result = _COLUMN_READERS[suffix](path, Choice(time_column, text_column, time_unit))
        if result.lacks_unit and _counts_milliseconds(result, path, video_seconds):
            result = _COLUMN_READERS[suffix](path, Choice(time_column, text_column, "ms"))
            result.warnings.add("read the times as milliseconds; --time-unit s says otherwise")
    if not (as_written or result.has_final_texts or any(c.generated for c in result.comments)):
        result.drop_names_and_notices()
    for warning in sorted(result.warnings):
        logger.warning(f"{path}: {warning}")
    result.comments.sort(key=attrgetter("time"))
    latest = result.comments[-1].time if result.comments else 0
    result.odd.judge(path, len(result.comments), result.skipped, latest)
    if result.skipped[IMPOSSIBLE_TIME] and not result.comments:
        raise InputError(path, f"has no time between 0 and {MAX_SECONDS:,} seconds")
    if result.comments and (hours := result.comments[0].time // 3600) >= _LATE_START_HOURS:
        logger.warning(f"{path}: starts {hours:.0f} hours in; a video's times are not times of day")
    return result


def _counts_milliseconds(file: CommentFile, path: Path, video_seconds: VideoLength) -> bool:
    """Decide by how long the lines last or by the video, or ask if the times are far apart."""
    times = sorted({comment.time for comment in file.comments})
    if not times or not all(time.is_integer() for time in times):
        return False
    if durations := [each.end - each.time for each in file.comments if each.end]:
        return median(durations) >= _MAX_LINE_SECONDS
    video = file.comments[0].video  # it stands for all the videos of the file
    if length := video_seconds(video) if callable(video_seconds) else video_seconds:
        middle = median({each.time for each in file.comments if each.video == video})
        if middle <= length or 10 * length < middle <= 1000 * (length + 1):
            return middle > length
    spread = mean(times) * median_low([later - time for time, later in pairwise(times)] or [0])
    problem = f"has times up to {times[-1]:,.0f}, which would be {times[-1] / 3600:,.1f} hours"
    if mean(times) > _DOUBTFUL_SECONDS and spread > _DOUBTFUL_SPREAD:
        raise InputError(path, f"{problem}; give --time-unit ms, or --time-unit s if that is right")
    if spread > _DOUBTFUL_SPREAD / 10:  # a quiet film, or a short clip in milliseconds
        file.warnings.add(f"{problem}; if they are milliseconds, give --time-unit ms")
    return False


def render_comments(
    suffix: str, comments: Iterable[Comment], max_delay: float = MAX_DELAY
) -> bytes:
    """Return the bytes that `write_comments` would write to a file with this suffix."""
    return _render(Path(f"comments{suffix}"), comments, max_delay)[0]


def write_comments(path: Path, comments: Iterable[Comment], max_delay: float = MAX_DELAY) -> int:
    """Write the whole file or nothing, and return the number of comments in it.

    Subtitles are sorted by time. ASS leaves out what would come over `max_delay` seconds late.
    """
    data, count = _render(path, comments, max_delay)
    write_file(path, data)
    return count


def check_writable(path: Path, max_delay: float = MAX_DELAY) -> None:
    """Refuse what `write_comments` would refuse, before the work of making comments."""
    _render(path, [], max_delay)
    check_file_name(path)


def is_comment_file(path: Path) -> bool:
    """Return whether this is a file of timed comments. Only .txt and .bin files are opened."""
    if start := _STARTS.get(_format_suffix(path)):
        with suppress(InputError), open_bytes(path) as file:
            return bool(start.search(file.read(500).replace(b"\0", b"")))  # UTF-16 has zeros
        return False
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
    if _format_suffix(path) not in (*_STARTS, *_SPEECH_READERS) and not is_comment_file(path):
        return path
    stem = _without_gz(path).with_suffix("")
    return stem.with_suffix("") if stem.suffix in _YT_DLP_TRACKS else stem


def check_max_delay(max_delay: float) -> None:
    if not max_delay >= 0:  # this refuses NaN too
        raise KibitzError(f"--max-delay is 0 or more seconds, or inf, not {max_delay:g}")


def _render(path: Path, comments: Iterable[Comment], max_delay: float) -> tuple[bytes, int]:
    suffix = require_suffix(path, WRITABLE, "a file to write")
    check_max_delay(max_delay)
    cleaned = [_clean_for_writing(comment, path) for comment in comments]
    if suffix in SUBTITLE_SUFFIXES:
        if len({comment.video for comment in cleaned} - {None}) > 1:
            raise InputError(path, "cannot keep several videos apart; write .jsonl, .csv or .xml")
        cleaned.sort(key=attrgetter("time"))  # players require it
    data = ass.render(cleaned, max_delay) if suffix == ".ass" else WRITERS[suffix](cleaned)
    count = data.count(b"\nDialogue:") if suffix == ".ass" else len(cleaned)
    if count < len(cleaned):
        logger.warning(
            f"{path}: {len(cleaned) - count:,} of {len(cleaned):,} comments did not fit on screen "
            f"within {max_delay:g} s, and are left out"
        )
    return packed(data, path), count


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
        end=None,  # a danmaku's end says how fast it scrolled, not how long to show it
    )


def _format_suffix(path: Path) -> str:
    return _without_gz(path).suffix.lower()


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path
