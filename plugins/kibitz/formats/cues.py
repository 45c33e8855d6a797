"""This module reads the formats that list timed texts line by line, and writes SRT and WebVTT."""

import html
import io
import re
import reprlib
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import ORIGIN_COLOURS, Comment, CommentFile, clean_text
from kibitz.formats.odd_entries import BAD_TIME, OddEntry
from kibitz.formats.textfile import numbered_lines, read_text, wrong_format_error
from kibitz.formats.times import format_time, parse_end, parse_time

_SECONDS_SHOWN = 4
_TIMING = re.compile(
    r"(-?\d[\d:.,]{2,30})\s*(?:-->\s*(?=-?\d+:\d)|->\s*(?=\d+:\d\d:\d\d[.,]\d))([-\d:.,]+)"
)
_BROKEN_TIMING = re.compile(r"\S*\d:\d\d:\S* *-->|\S* *--> *\d+:\d\d[:.]")
_STYLING = re.compile(
    r"<r[pt][^<>]*>.{0,200}?(?:</r[pt]>|(?=</ruby>|<r[pt]))|<\d+:[\d:.]+>|\{\\[^{}]*\}"
    r"|</?(?:[bcisuv]|lang|ruby|r[bpt]|font|span)(?:[.\s][^<>]*)?>",
    re.IGNORECASE,
)
_BREAK = re.compile(r"<(?i:br) ?/?>|\\[Nh]")
_ORIGIN = re.compile(r'(?:<font [^<>]*class="|<c\.)(generated|retrieved)')
# SRT has no escapes, so an invisible word joiner (U+2060) breaks up text that looks like markup.
_SRT_SPECIAL = "[<{\\\\]|&(?=\u2060*#?\\w+;)|-(?=\u2060*>)"
_SRT_TO_ESCAPE = re.compile(f"({_SRT_SPECIAL})")
# An entity must end in `;`, or `a&copy` would become `a©`.
_ESCAPE = re.compile(f"({_SRT_SPECIAL})\u2060|&#?\\w{{1,30}};")
_VTT_NOT_A_CUE = re.compile(r"\s*(?:NOTE|STYLE|REGION|WEBVTT)\b")
# Players that convert cues to ASS would read these characters as markup.
_VTT_ESCAPES = str.maketrans({"{": "&#123;", "\\": "&#92;"})
TWITCH_LINE = re.compile(r"\[(?P<time>\d+:[\d:.]+)\] (?P<sender>[^\s:]+):(?P<text>.*)")
# A log has a heading, or starts at an hour of two digits. TwitchDownloader starts at [0:00:05].
_CLOCK_LOG = re.compile(r"\s*(?:\W*(?:Start logging|Log opened|Session Start)|\[(?!00)\d\d:\d\d:)")
_SAMI_CLASS = r"""<p\s[^<>]{0,99}?\bclass ?= ?["']?"""  # a class is a language
_STRUCTURE = re.compile(r"(?i)</?(?:sync|p|body|sami)\b[^<>]*>|\[br\]")


def read_srt_or_vtt(path: Path, is_vtt: bool = False) -> CommentFile:
    text, result = read_text(path), CommentFile()
    cues = _parse_cues(text)
    if not cues and (not text.lstrip().startswith("WEBVTT") if is_vtt else text.strip()):
        raise wrong_format_error(path, text, "WebVTT" if is_vtt else "SRT")
    for line, timing, blocks in cues:
        # A cue's last lines name the next cue. Unlike a comment such as 2333, no gap follows them.
        if line != cues[-1][0] and blocks[-1]:
            if is_vtt and len(blocks) > 1:
                blocks.pop()
            elif not is_vtt and blocks[-1][-1].strip().isdecimal():
                blocks[-1].pop()
        said = [b for b in blocks[1:] if b and not (is_vtt and _VTT_NOT_A_CUE.match(b[0]))]
        with result.odd.skipping(line):
            if not (times := _TIMING.match(timing)):
                example = "00:01:23,500 --> 00:01:27,500"
                raise OddEntry(BAD_TIME, f"{reprlib.repr(timing)} is not a timing like {example}")
            add_cue(times[1], times[2], " ".join(chain(blocks[0], *said)), line, result)
    return result


def plain_text(source: str) -> str:
    """Drop the markup of both formats, since converters leave the tags of one in the other."""
    text = _STYLING.sub("", _BREAK.sub(" ", source))
    return clean_text(_ESCAPE.sub(lambda found: found[1] or html.unescape(found[0]), text))


def add_cue(start: object, end: object, source: str, line: int | None, result: CommentFile) -> None:
    time, origin = parse_time(start), _ORIGIN.search(source)
    comment = Comment(time, plain_text(source), line=line, end=parse_end(end, time))
    result.add(comment.with_origin(origin[1] if origin else None))


def _parse_cues(text: str) -> list[tuple[int, str, list[list[str]]]]:
    """Return each cue's line number, its timing, and the lines below it, split at blank lines."""
    cues: list[tuple[int, str, list[list[str]]]] = []
    blocks: list[list[str]] = [[]]
    for line, source in numbered_lines(text):
        if source.startswith("\ufeff"):  # a joined file starts here
            blocks.append([])
        source = source.rstrip("\n").strip("\ufeff\x1a\x00")
        if _TIMING.match(source.strip()) or _BROKEN_TIMING.match(source.strip()[:80]):
            blocks = [[]]
            cues.append((line, source.strip(), blocks))
        elif source.strip():
            blocks[-1].append(source)
        elif blocks[-1] or len(blocks) == 1:
            blocks.append([])
    return cues


def read_with_ffmpeg(path: Path, demuxer: str) -> CommentFile:
    import av

    text, result = "\n".join(map(clean_text, read_text(path).splitlines())), CommentFile()
    if len(classes := list(dict.fromkeys(re.findall(rf"{_SAMI_CLASS}(\w+)", text.lower())))) > 1:
        result.warnings.add(f"read only the first of its languages, {classes[0].upper()}")
        other = rf"{_SAMI_CLASS}(?!{classes[0]}\b)\w(?:(?!<(?:p|sync|/body)\b).)*"
        text = re.sub(rf"(?is)<sync[^<>]*>\s*(?:{other})+(?=<sync|</body|\Z)|{other}", "", text)
    try:
        with av.open(io.BytesIO(text.encode()), "r", demuxer) as file:
            for packet in file.demux():
                if packet.size and packet.pts is not None:
                    ticks = packet.pts, packet.pts + (packet.duration or 0)
                    start, end = (float(each * packet.time_base) for each in ticks)
                    source = _STRUCTURE.sub(" ", bytes(packet).decode(errors="replace"))
                    with result.odd.skipping(None):
                        add_cue(start, end, source, None, result)
    except av.FFmpegError as error:
        raise wrong_format_error(path, text, demuxer.upper()) from error
    result.skipped.pop("empty", None)  # such a cue only ends the one before it
    return result


def read_twitch_text(path: Path) -> CommentFile:
    text, result = read_text(path), CommentFile()
    if _CLOCK_LOG.match(text):
        problem = "seems to give times of day, as a chat client's log does, and not of a video"
        raise InputError(path, f"{problem}; download the video's chat as JSON")
    for line, source in numbered_lines(text):
        with result.odd.skipping(line):
            if parts := TWITCH_LINE.match(source := clean_text(source)):
                comment = Comment(parse_time(parts["time"]), parts["text"].strip(), line=line)
                result.add(comment, [parts["sender"]])
            elif source:
                raise ValueError(
                    f"{source[:60]!r} is not chat like [0:01:23] name: text; in "
                    "TwitchDownloader, choose relative timestamps or JSON"
                )
    return result


def render_srt(comments: Iterable[Comment]) -> bytes:
    cues = []
    for number, comment in enumerate(comments, 1):
        text = _SRT_TO_ESCAPE.sub("\\1\u2060", comment.text)
        if origin := comment.origin:
            text = f'<font color="#{ORIGIN_COLOURS[origin][1]}" class="{origin}">{text}</font>'
        cues.append(f"{number}\n{_timing(comment).replace('.', ',')}\n{text}\n\n")
    return "".join(cues).encode()


def render_vtt(comments: Iterable[Comment]) -> bytes:
    blocks = ["WEBVTT\n\n"]
    for comment in comments:
        text = html.escape(comment.text, quote=False).translate(_VTT_ESCAPES)
        if origin := comment.origin:
            text = f"<c.{origin}.{ORIGIN_COLOURS[origin][0]}>{text}</c>"
        blocks.append(f"{_timing(comment)}\n{text}\n\n")
    return "".join(blocks).encode()


def _timing(comment: Comment) -> str:
    times = (comment.time, comment.end or comment.time + _SECONDS_SHOWN)
    return " --> ".join(format_time(time, 3).zfill(12) for time in times)
