"""This module reads and writes SRT (SubRip) and WebVTT subtitles, which are both lists of cues."""

import html
import io
import re
import reprlib
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from kibitz.formats.comment import Comment, CommentFile, clean_text
from kibitz.formats.odd_entries import BAD_TIME, OddEntry
from kibitz.formats.textfile import read_text, wrong_format_error
from kibitz.formats.times import format_time, parse_time

_SECONDS_SHOWN = 4
_TIMING = re.compile(r"(-?\d[\d:.,]{2,30})\s*(?:-->\s*-?\d+:\d|->\s*\d+:\d\d:\d\d[.,]\d)")
_BROKEN_TIMING = re.compile(r"\S*\d:\d\d:\S* *-->|\S* *--> *\d+:\d\d[:.]")
_ENTITY = re.compile(r"&#?\w{1,30};")

_SRT_GENERATED = '<font color="#00ffff" class="generated">'
_SRT_STYLING = re.compile(r"</?(?:[bius]|font(?:\s[^<>]*)?)>|\{\\[^{}]*\}", re.IGNORECASE)
_SRT_BREAK = re.compile(r"<br ?/?>|\\[Nh]")
# SRT has no escapes, so an invisible word joiner (U+2060) breaks up text that looks like markup.
_SRT_SPECIAL = "[<{\\\\]|&(?=\u2060*#?\\w+;)|-(?=\u2060*>)"
_SRT_TO_ESCAPE = re.compile(f"({_SRT_SPECIAL})")
_SRT_ESCAPED = re.compile(f"({_SRT_SPECIAL})\u2060")

_VTT_GENERATED = "<c.generated.cyan>"
_VTT_STYLING = re.compile(
    r"<rt>[^<]*</rt>|</?(?:[cibuv]|lang|ruby|rt|font)(?:[.\s][^<>]*)?>|<\d+:[\d:.]+>"
)
_VTT_NOT_A_CUE = re.compile(r"\s*(?:NOTE|STYLE|REGION|WEBVTT)\b")
# Players that convert cues to ASS would read these characters as markup.
_VTT_ESCAPES = str.maketrans({"{": "&#123;", "\\": "&#92;"})


class Cue(NamedTuple):
    """A Cue is one subtitle: a timing line, and the text below it."""

    line: int
    timing: str
    blocks: list[list[str]]  # the lines up to the next timing line, split at blank lines


def read_srt(path: Path) -> CommentFile:
    text, result = read_text(path), CommentFile()
    if not (cues := _parse_cues(text)) and text.strip():
        raise wrong_format_error(path, text, "SRT")
    for cue in cues:
        lines = [line for block in cue.blocks for line in block]
        # Drop the next cue's number. Unlike a comment such as 2333, it has no blank line after it.
        if cue is not cues[-1] and cue.blocks[-1] and lines[-1].strip().isdecimal():
            lines.pop()
        source = " ".join(lines)
        plain = _resolve_entities(_SRT_BREAK.sub(" ", _SRT_STYLING.sub("", source)))
        plain = clean_text(_SRT_ESCAPED.sub(r"\1", plain))
        _add_cue(cue, plain, _SRT_GENERATED in source, result)
    return result


def render_srt(comments: Iterable[Comment], ends: Iterable[float | None] = ()) -> bytes:
    cues = []
    for number, (timing, comment) in enumerate(_timing_lines(comments, ends, ","), 1):
        text = _SRT_TO_ESCAPE.sub("\\1\u2060", comment.text)
        if comment.generated:
            text = f"{_SRT_GENERATED}{text}</font>"
        cues.append(f"{number}\n{timing}\n{text}\n\n")
    return "".join(cues).encode()


def read_vtt(path: Path) -> CommentFile:
    text, result = read_text(path), CommentFile()
    if not (cues := _parse_cues(text)) and not text.lstrip().startswith("WEBVTT"):
        raise wrong_format_error(path, text, "WebVTT")
    for cue in cues:
        source = " ".join(_vtt_text_lines(cue, is_last=cue is cues[-1]))
        plain = clean_text(_resolve_entities(_VTT_STYLING.sub("", source)))
        _add_cue(cue, plain, "<c.generated" in source, result)
    return result


def render_vtt(comments: Iterable[Comment], ends: Iterable[float | None] = ()) -> bytes:
    blocks = ["WEBVTT"]
    for timing, comment in _timing_lines(comments, ends, "."):
        text = html.escape(comment.text, quote=False).translate(_VTT_ESCAPES)
        text = f"{_VTT_GENERATED}{text}</c>" if comment.generated else text
        blocks.append(f"{timing}\n{text}")
    return "".join(f"{block}\n\n" for block in blocks).encode()


def _vtt_text_lines(cue: Cue, *, is_last: bool) -> list[str]:
    """Return a cue's lines, without notes and without the next cue's identifier at their end."""
    lines, *later = cue.blocks
    later = later if is_last else later[:-1]
    return lines + [line for b in later if b and not _VTT_NOT_A_CUE.match(b[0]) for line in b]


def _add_cue(cue: Cue, text: str, generated: bool, result: CommentFile) -> None:
    with result.odd.skipping(cue.line):
        if not (timing := _TIMING.match(cue.timing)):
            example = "00:01:23,500 --> 00:01:27,500"
            raise OddEntry(BAD_TIME, f"{reprlib.repr(cue.timing)} is not a timing like {example}")
        result.add(Comment(parse_time(timing[1]), text, generated=generated, line=cue.line))


def _parse_cues(text: str) -> list[Cue]:
    cues: list[Cue] = []
    for line, source in enumerate(io.StringIO(text, newline=None), 1):
        if source.startswith("\ufeff") and cues:  # a joined file starts here
            cues[-1].blocks.append([])
        source = source.rstrip("\n").strip("\ufeff\x1a\x00")
        if _TIMING.match(source.strip()) or _BROKEN_TIMING.match(source.strip()[:80]):
            cues.append(Cue(line, source.strip(), [[]]))
        elif cues and source.strip():
            cues[-1].blocks[-1].append(source)
        elif cues and (cues[-1].blocks[-1] or len(cues[-1].blocks) == 1):
            cues[-1].blocks.append([])
    return cues


def _resolve_entities(text: str) -> str:
    """Resolve entities that end in `;`. `html.unescape` alone would turn `a&copy` into `a©`."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _timing_lines(
    comments: Iterable[Comment], ends: Iterable[float | None], separator: str
) -> Iterator[tuple[str, Comment]]:
    """Yield each comment with its timing line. Players require them in order of time."""
    for comment, end in sorted(zip_longest(comments, ends), key=lambda pair: pair[0].time):
        times = (comment.time, end or comment.time + _SECONDS_SHOWN)
        timing = " --> ".join(format_time(time, 3).zfill(12) for time in times)
        yield timing.replace(".", separator), comment
