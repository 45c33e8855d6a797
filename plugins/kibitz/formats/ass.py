"""This module reads and writes ASS and SSA subtitles, in which comments scroll across the video."""

import logging
import math
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kibitz.formats import comment as kinds
from kibitz.formats.comment import DRAWING, NOT_VIEWERS, Comment, CommentFile, clean_text
from kibitz.formats.odd_entries import CUT_OFF, MALFORMED, OddEntry
from kibitz.formats.textfile import numbered_lines, read_text, wrong_format_error
from kibitz.formats.times import format_time, parse_end, parse_time

logger = logging.getLogger(__name__)

WIDTH, HEIGHT = 1920, 1080
FONT_SIZE, LANE_HEIGHT = 40, 45
LANES = HEIGHT // LANE_HEIGHT
GAP = FONT_SIZE  # the pixels between two comments in one lane
SPEED = 240  # pixels a second
MAX_DELAY = math.inf  # the seconds that a comment may wait for a free lane, by default

_NOTICED_DELAY = 3  # seconds
_TEMPLATE = (Path(__file__).parent / "data" / "header.ass").read_text("utf-8")
_HEADER = _TEMPLATE.format(width=WIDTH, height=HEIGHT, font_size=FONT_SIZE)
_FIELDS = _HEADER.rpartition("Format:")[2]  # of an event
# ASS cannot escape a backslash, so an invisible word joiner separates it from the next letter.
# libass shows `\{` as a brace. Other players open an override block there, which `{}` closes.
_ESCAPES = str.maketrans({"\\": "\\\u2060", "{": "\\{{}"})
_UNESCAPES = {"\\\u2060": "\\", "\\{": "{", "\\}": "}", "\\N": " ", "\\n": " ", "\\h": " "}
_MARKUP = re.compile("(\\\\[\u2060{}Nnh]|\\{[^{}]*\\})")
_DRAWING_SCALE = re.compile(r"\\p(\d+)")
_MOTIONS = {
    kinds.EFFECT: r"\Afx;",  # Aegisub's karaoke templates write this
    # A danmaku has a scrolling effect, or moves level across the picture's left edge.
    kinds.SCROLLS: r"(?i)\A(?:banner|scroll \w+);|\\move *\((?=[^()]*-|[^(),]*,[^(),]*, *0,)"
    r"[^(),]+, *([\d.]+) *,[^(),]+, *\1 *[,)]",
    kinds.PLACED: r"\\(?:pos|move) *\(",
}
_SECTION = re.compile(r"\[(?:script info|events)\]", re.IGNORECASE)
# DanmakuFactory draws gifts, paid messages and positioned comments in these styles, beside R2L.
_FACTORY_STYLES = {"message_box": NOT_VIEWERS, "MSG": NOT_VIEWERS, "SP": DRAWING}


def read(path: Path) -> CommentFile:
    text, result = read_text(path), CommentFile()
    names, result.has_final_texts = _field_names(_FIELDS), "\nStyle: Generated," in text
    left_out = _FACTORY_STYLES if re.search("R2L,|message_box,", text) else {}
    for line, source in numbered_lines(text):
        kind, _, rest = source.partition(":")
        if (kind := clean_text(kind).lower()) == "format":
            fields, glued, rest = rest.partition("Dialogue:")  # one converter writes no line break
            if {"start", "text"} <= set(_field_names(fields)):
                names = _field_names(fields)
            kind = "dialogue" if glued else kind
        if kind == "dialogue":
            event = dict(zip(names, rest.split(",", len(names) - 1), strict=False))
            with result.odd.skipping(line):
                if len(event) < len(set(names)):
                    problem = f"has {len(event)} of the {len(names)} fields of an event"
                    raise OddEntry(MALFORMED if source.endswith("\n") else CUT_OFF, problem)
                if reason := left_out.get(event.get("style", "").strip()):
                    result.skipped[reason] += 1
                else:
                    add_event(event, line, result)
    if not result.comments and not _SECTION.search(text):
        raise wrong_format_error(path, text, "ASS")
    return result


class Flight(NamedTuple):
    """A Flight is a comment's way across a picture of WIDTH by HEIGHT pixels, at SPEED."""

    comment: Comment
    lane: int  # from the top
    enters_at: float  # the second at which it comes in at the right edge
    width: int  # the pixels kept for its text; GAP more are kept behind it


def plan_flights(comments: Iterable[Comment], max_delay: float = MAX_DELAY) -> list[Flight]:
    """Give each comment, in order of time, the highest of the lanes that are free first.

    All comments move at one speed, so none overlap. When every lane is busy, a comment waits off
    screen, and one that would wait more than `max_delay` seconds is left out.
    """
    flights, free_at, delays = [], [0.0] * LANES, []
    for comment in comments:
        time = round(comment.time, 2)
        enters_at, lane = min((max(free, time), lane) for lane, free in enumerate(free_at))
        if enters_at - time <= max_delay:
            width = round(FONT_SIZE * sum(map(_max_width, comment.text)))
            flights.append(Flight(comment, lane, enters_at, width))
            free_at[lane] = enters_at + (width + GAP) / SPEED
            delays.append(enters_at - time)
    if max_delay == MAX_DELAY and (late := sum(delay > _NOTICED_DELAY for delay in delays)):
        logger.warning(
            f"{late:,} comments wait over {_NOTICED_DELAY} s for room on screen, and up to "
            f"{max(delays):,.0f} s; --max-delay {_NOTICED_DELAY} would leave such comments out"
        )
    return flights


def render(comments: Iterable[Comment], max_delay: float = MAX_DELAY) -> bytes:
    lines = [_HEADER]
    for comment, lane, enters_at, width in plan_flights(comments, max_delay):
        time = round(comment.time, 2)
        left, top = WIDTH + round((enters_at - time) * SPEED), lane * LANE_HEIGHT
        start, end = format_time(time, 2), format_time(time + (left + width) / SPEED, 2)
        style = f"{comment.origin.title() or 'Viewer'},{comment.origin}"
        lines.append(
            f"Dialogue: 0,{start},{end},{style},0,0,0,,{{\\move({left},{top},{-width},{top})}}"
            f"{comment.text.translate(_ESCAPES)}\n"
        )
    return "".join(lines).encode("utf-8-sig")


def _max_width(character: str) -> float:
    """Return an upper estimate of the width, in font sizes, since the player picks the font."""
    if character.isascii():
        return 1.0 if character in "MWmw@%" else 0.7
    return 1.3 if unicodedata.category(character) == "So" else 1.0


def _field_names(fields: str) -> list[str]:
    return [name.strip().lower() for name in fields.split(",")]


def add_event(event: dict[str, str], line: int | None, result: CommentFile) -> None:
    """Add an event, given by its fields' names in lower case, or raise ValueError."""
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
    source = event.get("effect", "").strip() + ";" + event["text"]
    motion = next((kind for kind, pattern in _MOTIONS.items() if re.search(pattern, source)), "")
    if (name := clean_text(event.get("name", ""))) and name not in kinds.ORIGIN_COLOURS:
        # Chat converters repeat the sender's name, in a colour of its own or before a colon.
        escaped = re.escape(name)
        if re.search(rf"(?:^|\}}){escaped}(?:[:：]| ?\{{[^{{}}]*\\(?:1?c|r))", event["text"]):
            text = text.removeprefix(name).lstrip(":： ")
    comment = Comment(time, text, line=line, end=parse_end(event.get("end"), time), motion=motion)
    result.add(comment.with_origin(event.get("name")))
