"""This module reads what is said from a subtitle file, and writes a transcript as one."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats import Comment, CommentFile, MissingColumn, clean_text, read_comments
from kibitz.formats.comment import EFFECT, PLACED, SCROLLS
from kibitz.formats.odd_entries import describe_skipped
from kibitz.formats.registry import SUBTITLE_SUFFIXES, WRITERS, has_suffix, require_suffix
from kibitz.formats.textfile import read_bytes
from kibitz.outputs import check_file_name, write_file

logger = logging.getLogger(__name__)

_ROW_SUFFIXES = (".json", ".jsonl", ".xml", ".tsv", ".csv")  # subtitles, if their rows have ends
_TOUCHING = 0.02  # the seconds between two cues that a viewer sees as one after the other
_MAY_HAVE_ENDS = re.compile(rb'(?i)\b(?:end\w*|dur\w*|"to|"dDur\w*| d)(?:"\s*:|="|[\t,;])')
_SPEAKER = re.compile(r"\A(\[?\w[\w.'’()-]*(?: [\w.'’()-]+){0,4}\]?)(?:: |：)(?=.)")
_SYLLABLE = 4  # characters
_FRAGMENTS = 4  # so many short, placed texts on the screen at once are pieces of one line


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
        why = f" (skipped {describe_skipped(skipped)})" if skipped else ""
        raise InputError(path, f"has no subtitle lines{why}")
    report_skipped(path, skipped)
    return lines


def parse_subtitles(path: Path) -> tuple[list[Line], Counter[str]]:
    """Return a subtitle file's lines, and count the cues that gave none by their reason."""
    suffix = require_suffix(path, SUBTITLE_SUFFIXES + _ROW_SUFFIXES, "a subtitle file")
    problem = "needs a start, a text and an end in each row; give subtitles, such as an .srt file"
    try:
        found = read_comments(path, as_written=True)
    except MissingColumn as error:
        raise InputError(path, problem, error.line) from error
    without_end = sum(not cue.end for cue in found.comments)
    if suffix in _ROW_SUFFIXES and without_end > len(found.comments) / 2:
        raise InputError(path, f"seems to hold comments: it {problem}")
    return spoken_lines(found)


def spoken_lines(found: CommentFile) -> tuple[list[Line], Counter[str]]:
    """Return the lines that a file's cues say, and count the other cues by their reason."""
    cues, skipped = sorted(found.comments, key=lambda cue: cue.time), found.skipped.copy()
    # Different texts are counted, since one animated sign can take hundreds of cues.
    scrolling = {cue.text for cue in cues if cue.motion == SCROLLS}
    is_danmaku = len(scrolling) > len({cue.text for cue in cues}) / 2
    said, fragments = [], _fragments(cues)
    for cue in cues:
        if reason := "generated" * cue.generated or SCROLLS * (is_danmaku or cue.motion == SCROLLS):
            skipped[reason] += 1
        elif id(cue) in fragments:
            skipped["pieces of a song"] += 1
        else:
            said.append(Line(cue.time, cue.text, cue.end))
    lines = _unroll(_merge_copies(_without_speakers(said)))
    return lines, skipped + Counter(repeated=len(said) - len(lines))


def is_subtitle_file(path: Path, beside_comments: bool) -> bool:
    """Tell whether a file is subtitles. Comments are also saved as ASS, JSON and XML."""
    with suppress(InputError):  # it is reported when it is read
        if beside_comments and has_suffix(path, (".ass", ".ssa")):
            lines, skipped = parse_subtitles(path)
            return bool(lines or not (skipped[SCROLLS] or skipped["generated"]))
        is_comments = beside_comments and has_suffix(path, (".csv", ".jsonl"))
        if has_suffix(path, _ROW_SUFFIXES) and not is_comments:
            return bool(_MAY_HAVE_ENDS.search(read_bytes(path)) and parse_subtitles(path)[0])
    return has_suffix(path, SUBTITLE_SUFFIXES)


def report_skipped(path: Path, skipped: Counter[str]) -> None:
    if skipped:
        logger.warning("%s: subtitle cues skipped: %s", path, describe_skipped(skipped))


def check_transcript_name(path: Path) -> None:
    """Refuse a name that `write_subtitles` would refuse, before the work of listening."""
    if path.suffix.lower() not in (".srt", ".vtt"):
        raise InputError(path, "the name of a transcript must end in .srt or .vtt")
    check_file_name(path)


def write_subtitles(path: Path, lines: Iterable[Line]) -> None:
    """Write lines as SRT or WebVTT, each shown until its own end."""
    check_transcript_name(path)
    cues = [Comment(line.time, clean_text(line.text), end=line.end) for line in lines]
    write_file(path, WRITERS[path.suffix.lower()](sorted(cues, key=lambda cue: cue.time)))


def _fragments(cues: list[Comment]) -> set[int]:
    """Return the ids of the letters and syllables in which karaoke effects draw a song."""
    found: set[int] = set()
    shown: list[Comment] = []
    for cue in cues:
        is_piece = len(cue.text) <= _SYLLABLE or (cue.motion == EFFECT and cue.text.isascii())
        if cue.motion in (EFFECT, PLACED) and " " not in cue.text and is_piece:
            shown = [each for each in shown[-100:] if (each.end or 0) > cue.time] + [cue]
            if cue.motion == EFFECT or len({each.text for each in shown}) >= _FRAGMENTS:
                found.update(map(id, shown))
    return found


def _without_speakers(lines: list[Line]) -> list[Line]:
    """Drop the `Name:` with which a meeting's transcript starts nearly every line."""
    names = [found[1] for line in lines if (found := _SPEAKER.match(line.text))]
    if len(names) < max(2, 0.8 * len(lines)) or len(set(names)) > max(3, len(names) / 2):
        return lines
    return [replace(line, text=_SPEAKER.sub("", line.text)) for line in lines]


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
