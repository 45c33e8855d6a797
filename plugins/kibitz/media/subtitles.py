"""This module reads what is said from a subtitle file, and writes a transcript as one."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats import Comment, CommentFile, check_writable, clean_text, read_comments
from kibitz.formats.comment import SCROLLS
from kibitz.formats.registry import require_suffix
from kibitz.formats.srt_vtt import render_srt, render_vtt
from kibitz.outputs import atomic_file

logger = logging.getLogger(__name__)

SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
_WRITERS = {".srt": render_srt, ".vtt": render_vtt}
_TOUCHING = 0.02  # the seconds between two cues that a viewer sees as one after the other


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
    return spoken_lines(read_comments(path, as_written=True))


def spoken_lines(found: CommentFile) -> tuple[list[Line], Counter[str]]:
    """Return the lines that a file's cues say, and count the other cues by their reason."""
    cues, skipped = sorted(found.comments, key=lambda cue: cue.time), found.skipped.copy()
    # Different texts are counted, since one animated sign can take hundreds of cues.
    scrolling = {cue.text for cue in cues if cue.motion == SCROLLS}
    is_danmaku = len(scrolling) > len({cue.text for cue in cues}) / 2
    said = []
    for cue in cues:
        if reason := "generated" * cue.generated or SCROLLS * is_danmaku or cue.motion:
            skipped[reason] += 1
        else:
            said.append(Line(cue.time, cue.text, cue.end))
    lines = _unroll(_merge_copies(said))
    return lines, skipped + Counter(repeated=len(said) - len(lines))


def holds_danmaku(path: Path) -> bool:
    """Tell whether an ASS file holds viewers' comments, which scroll, and not subtitles."""
    lines, skipped = parse_subtitles(path)
    return not lines and bool(skipped[SCROLLS] or skipped["generated"])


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
    cues = [Comment(line.time, clean_text(line.text), end=line.end) for line in lines]
    with atomic_file(path) as partial:
        partial.write_bytes(_WRITERS[path.suffix.lower()](cues))


def _describe(skipped: Counter[str]) -> str:
    return ", ".join(f"{number:,} {reason}" for reason, number in skipped.most_common())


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
