"""This module reads and writes ASS and SSA subtitles, in which comments scroll across the video."""

import io
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kibitz.errors import InputError
from kibitz.formats.comment import CUT_OFF, DRAWING, Comment, CommentFile, clean_text
from kibitz.formats.textfile import read_text
from kibitz.formats.times import format_time, parse_time
from kibitz.formats.wrong_file_hints import wrong_format_error

WIDTH, HEIGHT = 1920, 1080
FONT_SIZE = 40
SPEED = 240  # pixels a second

_LANE_HEIGHT = 45
_GAP = FONT_SIZE  # the pixels between two comments in one lane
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
# ASS cannot escape a backslash, so an invisible word joiner separates it from the next letter.
# libass shows `\{` as a brace. Other players open an override block there, which `{}` closes.
_ESCAPES = str.maketrans({"\\": "\\\u2060", "{": "\\{{}"})
_UNESCAPES = {"\\\u2060": "\\", "\\{": "{", "\\}": "}", "\\N": " ", "\\n": " ", "\\h": " "}
_MARKUP = re.compile("(\\\\[\u2060{}Nnh]|\\{[^{}]*\\})")
_DRAWING_SCALE = re.compile(r"\\p(\d+)")
_SECTION = re.compile(r"\[(?:script info|events)\]", re.IGNORECASE)


def read(path: Path) -> CommentFile:
    text, result = read_text(path), CommentFile()
    names = _field_names(_FIELDS)
    for line, source in enumerate(io.StringIO(text, newline=None), 1):
        kind, _, rest = source.partition(":")
        kind = clean_text(kind).lower()
        if kind == "format" and {"start", "text"} <= set(_field_names(rest)):
            names = _field_names(rest)
        elif kind == "dialogue":
            values = rest.split(",", len(names) - 1)
            try:
                if len(values) == len(names):
                    _read_event(dict(zip(names, values, strict=True)), line, result)
                elif source.endswith("\n"):
                    raise ValueError(f"has {len(values)} of the {len(names)} fields of an event")
                else:
                    result.skipped[CUT_OFF] += 1
            except ValueError as error:
                raise InputError(path, str(error), line) from error
    if not result.comments and not _SECTION.search(text):
        raise wrong_format_error(path, text, "ASS")
    return result


def render(comments: Iterable[Comment]) -> bytes:
    lanes, lines = Lanes(), [_HEADER]
    for comment in sorted(comments, key=lambda comment: comment.time):
        time = round(comment.time, 2)
        scroll = lanes.place(time, comment.text)
        start, end = format_time(time, 2), format_time(time + scroll.seconds, 2)
        style = "Generated,generated" if comment.generated else "Viewer,"
        lines.append(
            f"Dialogue: 0,{start},{end},{style},0,0,0,,"
            f"{{\\move({scroll.start},{scroll.top},{scroll.end},{scroll.top})}}"
            f"{comment.text.translate(_ESCAPES)}\n"
        )
    return "".join(lines).encode("utf-8-sig")


class ScrollPath(NamedTuple):
    """A ScrollPath gives the start x, end x and y of a comment's top left corner, in pixels."""

    start: int
    end: int
    top: int

    @property
    def seconds(self) -> float:
        return (self.start - self.end) / SPEED


class Lanes:
    """Lanes assigns each comment to a horizontal strip of the screen, so that none overlap.

    All comments move at one speed. When every lane is busy, a comment waits off screen.
    """

    def __init__(self) -> None:
        self._free_at = [0.0] * (HEIGHT // _LANE_HEIGHT)

    def place(self, time: float, text: str) -> ScrollPath:
        """Return a path in the highest of the lanes that are free first. Call in order of time."""
        enter_at, lane = min((max(free, time), lane) for lane, free in enumerate(self._free_at))
        width = round(FONT_SIZE * sum(map(_max_width, text)))
        self._free_at[lane] = enter_at + (width + _GAP) / SPEED
        return ScrollPath(WIDTH + round((enter_at - time) * SPEED), -width, lane * _LANE_HEIGHT)


def _max_width(character: str) -> float:
    """Return an upper estimate of the width, in font sizes, since the player picks the font."""
    if character.isascii():
        return 1.0 if character in "MWmw@%" else 0.7
    return 1.3 if unicodedata.category(character) == "So" else 1.0


def _field_names(fields: str) -> list[str]:
    return [name.strip().lower() for name in fields.split(",")]


def _read_event(event: dict[str, str], line: int, result: CommentFile) -> None:
    pieces, in_drawing, had_drawing = [], False, False
    for index, piece in enumerate(_MARKUP.split(event["text"])):
        if index % 2 and piece not in _UNESCAPES:
            for scale in _DRAWING_SCALE.findall(piece):
                in_drawing = bool(scale.strip("0"))
        elif in_drawing:
            had_drawing = True
        else:
            pieces.append(_UNESCAPES[piece] if index % 2 else piece)
    text = clean_text("".join(pieces))
    if had_drawing and not text:
        result.skipped[DRAWING] += 1
        return
    start = event["start"].strip()
    time = -1.0 if start.startswith("-") else parse_time(start)
    result.add(Comment(time, text, generated=event.get("name") == "generated", line=line))
