"""This module reads and writes ASS and SSA subtitles, and places scrolling comments in lanes.

All move at one speed, so none catches up. When every lane is busy, a comment waits off screen.
"""

import io
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kibitz.errors import InputError
from kibitz.formats.comment import CUT_OFF, DRAWING, Comment, CommentFile, clean_text
from kibitz.formats.textfile import read_text
from kibitz.formats.times import clock, parse_time
from kibitz.formats.wrong_file_hints import wrong_kind

WIDTH, HEIGHT = 1920, 1080
FONT_SIZE = 40
SPEED = 240  # pixels a second

_LANE_HEIGHT = 45
_GAP = FONT_SIZE


class Flight(NamedTuple):
    """The path of a comment's top left corner, in pixels."""

    start: int
    end: int
    top: int

    @property
    def seconds(self) -> float:
        return (self.start - self.end) / SPEED


class Lanes:
    def __init__(self) -> None:
        self._free_at = [0.0] * (HEIGHT // _LANE_HEIGHT)

    def launch(self, time: float, text: str) -> Flight:
        """The flight in the highest of the lanes that are free first. Call in order of time."""
        entry, lane = min((max(free, time), lane) for lane, free in enumerate(self._free_at))
        width = round(FONT_SIZE * sum(map(_widest, text)))
        self._free_at[lane] = entry + (width + _GAP) / SPEED
        return Flight(WIDTH + round((entry - time) * SPEED), -width, lane * _LANE_HEIGHT)


def _widest(character: str) -> float:
    """A generous width in font sizes, since the player picks the font."""
    if character.isascii():
        return 1.0 if character in "MWmw@%" else 0.7
    return 1.3 if unicodedata.category(character) == "So" else 1.0


_FIELDS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_STYLE = (
    f"sans-serif,{FONT_SIZE},{{0}},{{0}},&H00000000,&H00000000,0,0,0,0,100,100,0,0,1,2,0,7,0,0,0,1"
)
_HEADER = f"""\
[Script Info]
ScriptType: v4.00+
PlayResX: {WIDTH}
PlayResY: {HEIGHT}
WrapStyle: 2
ScaledBorderAndShadow: yes

[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, SecondaryColour, OutlineColour, BackColour, \
Bold, Italic, Underline, StrikeOut, ScaleX, ScaleY, Spacing, Angle, BorderStyle, Outline, Shadow, \
Alignment, MarginL, MarginR, MarginV, Encoding
Style: Viewer,{_STYLE.format("&H00FFFFFF")}
Style: Generated,{_STYLE.format("&H00FFFF00")}

[Events]
Format: {_FIELDS}
"""
# A backslash has no escape, so an invisible word joiner parts it from the next letter. libass
# shows `\{` as a brace; for players that don't, `{}` closes the block that it would open.
_ESCAPES = str.maketrans({"\\": "\\\u2060", "{": "\\{{}"})
_MEANINGS = {"\\\u2060": "\\", "\\{": "{", "\\}": "}", "\\N": " ", "\\n": " ", "\\h": " "}
_MARKUP = re.compile("(\\\\[\u2060{}Nnh]|\\{[^{}]*\\})")
_DRAWING_SCALE = re.compile(r"\\p(\d+)")
_SECTION = re.compile(r"\[(?:script info|events)\]", re.IGNORECASE)


def read(path: Path) -> CommentFile:
    text, found = read_text(path), CommentFile()
    names = _names(_FIELDS)
    for line, source in enumerate(io.StringIO(text, newline=None), 1):
        kind, _, rest = source.partition(":")
        kind = clean_text(kind).lower()
        if kind == "format" and {"start", "text"} <= set(_names(rest)):
            names = _names(rest)
        elif kind == "dialogue":
            values = rest.split(",", len(names) - 1)
            try:
                if len(values) == len(names):
                    _read_event(dict(zip(names, values, strict=True)), line, found)
                elif source.endswith("\n"):
                    raise ValueError(f"has {len(values)} of the {len(names)} fields of an event")
                else:
                    found.skipped[CUT_OFF] += 1
            except ValueError as error:
                raise InputError(path, str(error), line) from error
    if not found.comments and not _SECTION.search(text):
        raise wrong_kind(path, text, "ASS")
    return found


def render(comments: Iterable[Comment]) -> bytes:
    lanes, lines = Lanes(), [_HEADER]
    for comment in sorted(comments, key=lambda comment: comment.time):
        time = round(comment.time, 2)
        flight = lanes.launch(time, comment.text)
        style = "Generated,generated" if comment.generated else "Viewer,"
        lines.append(
            f"Dialogue: 0,{clock(time, 2)},{clock(time + flight.seconds, 2)},{style},0,0,0,,"
            f"{{\\move({flight.start},{flight.top},{flight.end},{flight.top})}}"
            f"{comment.text.translate(_ESCAPES)}\n"
        )
    return "".join(lines).encode("utf-8-sig")


def _names(fields: str) -> list[str]:
    return [name.strip().lower() for name in fields.split(",")]


def _read_event(event: dict[str, str], line: int, found: CommentFile) -> None:
    pieces, drawing, drew = [], False, False
    for index, piece in enumerate(_MARKUP.split(event["text"])):
        if index % 2 and piece not in _MEANINGS:
            for scale in _DRAWING_SCALE.findall(piece):
                drawing = bool(scale.strip("0"))
        elif drawing:
            drew = True
        else:
            pieces.append(_MEANINGS[piece] if index % 2 else piece)
    text = clean_text("".join(pieces))
    if drew and not text:
        found.skipped[DRAWING] += 1
        return
    start = event["start"].strip()
    time = -1.0 if start.startswith("-") else parse_time(start)
    found.add(Comment(time, text, generated=event.get("name") == "generated", line=line))
