"""This module reads subtitles through FFmpeg, and any XML whose elements fit `rows.LAYOUTS`."""

import io
import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from kibitz.errors import InputError
from kibitz.formats.comment import CommentFile, clean_text
from kibitz.formats.rows import Choice, add_row, cached_header
from kibitz.formats.srt_vtt import add_cue, plain_text
from kibitz.formats.textfile import read_text, wrong_format_error
from kibitz.formats.times import parse_seconds

DEMUXERS = {".lrc": "lrc", ".sbv": "subviewer", ".smi": "sami", ".sami": "sami"}

_STRUCTURE = re.compile(r"(?i)</?(?:sync|p|body|sami)\b[^<>]*>|\[br\]")
_TTML_TIME = re.compile(r"([\d.]{1,20})(h|m|ms|f|t)|(\d+:\d\d:\d\d):(\d+)")
_READINGS = ("text", "textContainer", "delimiter")  # the parts of TTML's ruby that nobody says


def read_with_ffmpeg(path: Path, demuxer: str) -> CommentFile:
    import av

    text, result = "\n".join(map(clean_text, read_text(path).splitlines())), CommentFile()
    try:
        with av.open(io.BytesIO(text.encode()), "r", demuxer) as file:
            for packet in file.demux():
                if packet.size and packet.pts is not None:
                    start, lasts = (
                        float(t * packet.time_base) for t in (packet.pts, packet.duration or 0)
                    )
                    source = _STRUCTURE.sub(" ", bytes(packet).decode(errors="replace"))
                    with result.odd.skipping(None):
                        add_cue(start, round(start + lasts, 3), source, None, result)
    except av.FFmpegError as error:
        raise wrong_format_error(path, text, demuxer.upper()) from error
    result.skipped.pop("empty", None)  # such a cue only ends the one before it
    return result


def read_elements(document: str, path: Path) -> CommentFile:
    """Read each element that has a time and a text, as attributes, as children or as content."""
    result = CommentFile()

    def walk(element: Element) -> None:
        row = {_local(child.tag): child.text for child in element} | _attributes(element)
        if "t" in row:  # YouTube's last caption may have no duration
            row.setdefault("d", None)
        row = row if "content" in row else {"text": None} | row
        if cached_header(tuple(row), Choice()).missing or _local(element.tag) in ("body", "div"):
            for child in element:
                walk(child)
            return
        with result.odd.skipping(None):
            if "begin" in row:
                row |= {k: _ttml_time(row[k], root) for k in ("begin", "end", "dur") if k in row}
            text = {"text": plain_text(_content(element))} if "text" in row else {}
            add_row(row | text, Choice(), None, result)

    try:
        walk(root := ElementTree.fromstring(document.lstrip()))
    except DefusedXmlException as error:
        raise InputError(path, "declares an entity, and those are never expanded") from error
    except (ParseError, RecursionError) as error:
        raise InputError(path, f"is cut off or not XML ({error})") from error
    return result


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _attributes(element: Element) -> dict[str, str]:
    return {_local(name): value for name, value in element.attrib.items()}


def _content(element: Element) -> str:
    if _local(element.tag) in ("br", "metadata") or _attributes(element).get("ruby") in _READINGS:
        return " " * (_local(element.tag) == "br")
    return (element.text or "") + "".join(_content(each) + (each.tail or "") for each in element)


def _ttml_time(value: str | None, root: Element) -> Any:
    """Return the seconds in a time that TTML counts in frames, ticks or other units."""
    if not (parts := _TTML_TIME.fullmatch(value or "")):
        return value
    rates = _attributes(root)
    frame, tick = (
        1 / max(float(rates.get(k, n)), 1) for k, n in (("frameRate", 30), ("tickRate", 1))
    )
    if parts[3]:
        return round(parse_seconds(parts[3]) + int(parts[4]) * frame, 3)
    return round(
        float(parts[1]) * {"h": 3600, "m": 60, "ms": 1e-3, "f": frame, "t": tick}[parts[2]], 3
    )
