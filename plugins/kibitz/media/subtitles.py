"""This module reads what is said from a subtitle file, and writes a transcript as one."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats import Comment, check_writable, clean_text, read_comments
from kibitz.formats.registry import require_suffix
from kibitz.formats.srt_vtt import render_srt, render_vtt
from kibitz.formats.textfile import read_text
from kibitz.formats.times import parse_time
from kibitz.outputs import atomic_file

logger = logging.getLogger(__name__)

SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
_WRITERS = {".srt": render_srt, ".vtt": render_vtt}
_TOUCHING = 0.02  # the seconds between two cues that a viewer sees as one after the other
_SCROLLS = re.compile(r"\\move\s*\(|,Banner;")
_TIMESTAMP = re.compile(r"\d+(?::[0-5]?\d){1,2}(?:[.,]\d+)?(?![\d:])")


@dataclass(frozen=True)
class Line:
    """A Line is something that is said, beginning `time` seconds into a video."""

    time: float
    text: str
    end: float | None = None  # no model reads this


def read_subtitles(path: Path) -> list[Line]:
    """Return a subtitle file's lines in order of time, each once however often it is drawn."""
    lines, skipped = parse_subtitles(path)
    if not lines:
        why = f" (skipped {_describe(skipped)})" if skipped else ""
        raise InputError(path, f"has no subtitle lines{why}")
    report_skipped(path, skipped)
    return lines


def parse_subtitles(path: Path) -> tuple[list[Line], Counter[str]]:
    """Return a subtitle file's lines, and count the cues that gave none by their reason."""
    require_suffix(path, SUBTITLE_SUFFIXES, "a subtitle file")
    found = read_comments(path, as_written=True)
    rows = list(io.StringIO(read_text(path), newline=None))
    if _mostly_scroll(found.comments, rows):
        return [], found.skipped + Counter({"scrolling comments": len(found.comments)})
    cues = [
        Line(cue.time, cue.text, _end(cue, rows)) for cue in found.comments if not cue.generated
    ]
    lines = _unroll(_merge_copies(cues))
    left_out = {"generated": len(found.comments) - len(cues), "repeated": len(cues) - len(lines)}
    return lines, found.skipped + Counter(left_out)


def holds_danmaku(path: Path) -> bool:
    """Tell whether an ASS file holds viewers' comments, which scroll, and not subtitles."""
    rows = list(io.StringIO(read_text(path), newline=None))
    return _mostly_scroll(read_comments(path).comments, rows)


def _mostly_scroll(cues: list[Comment], rows: list[str]) -> bool:
    """Count different texts, since one animated sign can take hundreds of cues."""
    scrolling = {cue.text for cue in cues if cue.line and _SCROLLS.search(rows[cue.line - 1])}
    return len(scrolling) > len({cue.text for cue in cues}) / 2


def report_skipped(path: Path, skipped: Counter[str]) -> None:
    if skipped:
        logger.warning("%s: subtitle cues skipped: %s", path, _describe(skipped))


def check_transcript_name(path: Path) -> None:
    """Refuse a name that `write_subtitles` would refuse, before the work of listening."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(path, "the name of a transcript must end in .srt or .vtt")
    check_writable(path)


def write_subtitles(path: Path, lines: Iterable[Line]) -> None:
    """Write lines as SRT or WebVTT, each shown until its own end."""
    check_transcript_name(path)
    render, lines = _WRITERS[path.suffix.lower()], list(lines)
    cues = [Comment(line.time, clean_text(line.text)) for line in lines]
    with atomic_file(path) as partial:
        partial.write_bytes(render(cues, [line.end for line in lines]))


def _describe(skipped: Counter[str]) -> str:
    return ", ".join(f"{number:,} {reason}" for reason, number in skipped.most_common())


def _end(cue: Comment, rows: list[str]) -> float | None:
    """Return a cue's end, which every subtitle format gives as the second time in its row."""
    times = _TIMESTAMP.findall(rows[cue.line - 1][:100]) if cue.line else []
    end = parse_time(times[1]) if len(times) > 1 else cue.time
    return end if end > cue.time else None


def _touches(earlier: Line, later: Line) -> bool:
    return later.time <= (earlier.end or earlier.time) + _TOUCHING


def _extend(line: Line, later: Line) -> Line:
    return replace(line, end=max(line.end or 0, later.end or 0) or None)


def _merge_copies(cues: list[Line]) -> list[Line]:
    """Join cues that keep one text on the screen: its layers, and the steps of an animation."""
    lines: list[Line] = []
    latest: dict[str, int] = {}
    for cue in cues:
        index = latest.get(cue.text)
        if index is not None and _touches(lines[index], cue):
            lines[index] = _extend(lines[index], cue)
        else:
            latest[cue.text] = len(lines)
            lines.append(cue)
    return lines


def _unroll(cues: list[Line]) -> list[Line]:
    """Keep only the new words of rolling captions, in which a cue starts with the last one's end.

    People repeat words too, so a file counts as rolling only if most of its cues do this.
    """
    repeats = [_repeated_words(earlier, later) for earlier, later in pairwise(cues)]
    if sum(map(bool, repeats)) <= max(1, len(repeats) / 2):
        return cues
    lines = cues[:1]
    for cue, repeated in zip(cues[1:], repeats, strict=True):
        if new_words := cue.text.split()[repeated:]:
            lines.append(replace(cue, text=" ".join(new_words)))
        else:
            lines[-1] = _extend(lines[-1], cue)
    return lines


def _repeated_words(earlier: Line, later: Line) -> int:
    """Return how many of the last words of `earlier` are the first words of `later`."""
    old, new = earlier.text.split(), later.text.split()
    longest = min(len(old), len(new)) if _touches(earlier, later) else 0
    return next((count for count in range(longest, 0, -1) if old[-count:] == new[:count]), 0)
