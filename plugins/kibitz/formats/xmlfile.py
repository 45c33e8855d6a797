"""This module reads timed texts from XML, and writes Bilibili's.

Players accept files from Bilibili and niconico that no XML parser does, and a recovering parser
drops the text around a bare `<` or `&`. So those are scanned for one kind of element, with no tree.
"""

import html
import re
import reprlib
import sys
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from kibitz.errors import InputError
from kibitz.formats.comment import DRAWING, DRAWING_MODES, Comment, CommentFile, clean_text
from kibitz.formats.cues import plain_text
from kibitz.formats.fields import build_comment, optional_fields
from kibitz.formats.odd_entries import BAD_TIME, CUT_OFF, IMPOSSIBLE_TIME, OddEntry
from kibitz.formats.rows import Choice, add_row, is_row
from kibitz.formats.textfile import HAS_ENTITY, decode, read_bytes, wrong_format_error
from kibitz.formats.times import parse_seconds

_NAME = r"[\w:.-]+"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CDATA = r"<!\[CDATA\[(?P<literal>(?:(?!<!\[CDATA\[).){0,4000}?)\]\]>"
_ATTRIBUTE = re.compile(rf"({_NAME})\s*=\s*({_QUOTED})")
_REFERENCE = r"&(?:amp|lt|gt|quot|apos|#(?P<decimal>[0-9]{1,10})|#[xX](?P<hex>[0-9a-fA-F]{1,8}));"
_ESCAPE = re.compile(f"{_REFERENCE}|{_CDATA}", re.DOTALL)
_NON_ASCII = bytes(range(0x80, 0x100))
_FIRST_ELEMENT = re.compile(rf"<({_NAME})")
_SITE_TAG = re.compile(r"<(?:(?P<niconico>packet|chat)|i|d)[\s>/]", re.IGNORECASE)
_OTHER_ROOTS = ("danmu", "timedtext", "transcript", "tt")  # iQiyi, YouTube's captions, and TTML
_TTML_TIME = re.compile(r"([\d.]{1,20})(h|m|ms|f|t)|(\d+:\d\d:\d\d):(\d+)")
_READINGS = ("text", "textContainer", "delimiter")  # the parts of TTML's ruby that nobody says
_JSON_START = re.compile(r"\s*[{\[]")
_XML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
_XML_HEADER = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<i>\n'
    "<chatserver>chat.bilibili.com</chatserver><chatid>0</chatid><mission>0</mission>"
    "<maxlimit>{count}</maxlimit><state>0</state><real_name>0</real_name><source>k-v</source>\n"
)
_PLAIN_STYLE = "1,25,16777215,0,0,0"  # scrolling, normal size, white; no date, pool or sender


def read(path: Path) -> CommentFile:
    # A crash can cut a character in two. Strip trailing non-ASCII bytes: a whole file has none.
    document, result = decode(read_bytes(path).rstrip(_NON_ASCII), path), CommentFile()
    result.has_final_texts = _XML_HEADER.partition("{")[0] in document
    root = None if _JSON_START.match(document) else _FIRST_ELEMENT.search(document)
    if root and root[1].rpartition(":")[2].lower() in _OTHER_ROOTS and "<d " not in document:
        return _read_elements(document, path)
    if root:
        site_tag = _SITE_TAG.search(document)
        _scan(document, "chat" if site_tag and site_tag["niconico"] else "d", path, result)
    if not root or (not result.comments and root[1].lower() not in ("i", "packet")):
        raise wrong_format_error(path, document, "Bilibili or niconico XML")
    if result.skipped[IMPOSSIBLE_TIME] and not result.comments:
        advice = 'if p gives the time third, in milliseconds, start with <?xml version="2.0"?>'
        raise InputError(path, f"has no time that a video can have; {advice}")
    return result


def render(comments: Iterable[Comment]) -> bytes:
    elements = []
    for serial, comment in enumerate(comments, 1):
        attributes = "".join(
            f' {name}="{"true" if value is True else str(value).translate(_XML_ESCAPES)}"'
            for name, value in optional_fields(comment).items()
        )
        text = comment.text.translate(_XML_ESCAPES)
        elements.append(f'<d p="{comment.time},{_PLAIN_STYLE},{serial}"{attributes}>{text}</d>\n')
    return "".join([_XML_HEADER.format(count=len(elements)), *elements, "</i>\n"]).encode()


def _scan(document: str, tag: str, path: Path, result: CommentFile) -> None:
    """Add each `<tag>` to the result: `<d>` for Bilibili, or `<chat>` for niconico."""
    line, counted_to, version, last_end = 1, 0, "1", document.rfind(f"</{tag}>")
    for token in _token_pattern(tag).finditer(document):
        line += document.count("\n", counted_to, token.start())
        counted_to = token.start()
        if token["attributes"] is not None:
            if token["cut"] is not None:
                result.skipped[CUT_OFF] += 1
            elif not (text := clean_text(_unescape(token["text"] or ""))):
                result.skipped["empty"] += 1
            else:
                pairs = _ATTRIBUTE.findall(token["attributes"])
                fields = {name.lower(): _unescape(value[1:-1]) for name, value in pairs}
                try:  # this is faster than `skipping`, for millions of comments
                    if tag == "chat":
                        add_row({"vpos": None, **fields, "content": text}, Choice(), line, result)
                    else:
                        _add_bilibili(text, fields, version, line, result)
                except ValueError as error:
                    result.odd.add(error, line)
        elif token["version"]:
            version = token["version"]
        elif token["entity"]:
            raise InputError(path, HAS_ENTITY, line)
        elif token["unclosed"] is not None:
            raise InputError(path, "has a <!-- that is never closed", line)
        elif token["broken"] and counted_to < last_end:
            start = clean_text(document[counted_to : counted_to + 60])
            result.odd.add(ValueError(f"has a malformed <{tag}> tag: {start}"), line)
        elif token["broken"]:
            result.skipped[CUT_OFF] += 1
            return


def _add_bilibili(text: str, fields: dict, version: str, line: int, to: CommentFile) -> None:
    """Add a `<d p="seconds,mode,...">`. `version` is from the nearest XML declaration before it."""
    p = fields.pop("p", "").split(",", 4)
    try:
        time, mode = (float(p[2]) / 1000, int(p[3])) if version == "2" else (float(p[0]), int(p[1]))
    except (IndexError, ValueError) as error:
        layout = "id,pool,milliseconds,mode" if version == "2" else "seconds,mode"
        problem = f"p={reprlib.repr(','.join(p))} does not start with {layout}"
        raise OddEntry(BAD_TIME, problem) from error
    if str(mode) in DRAWING_MODES:
        to.skipped[DRAWING] += 1
    elif fields:
        to.add(build_comment(time, text, fields, line))
    else:
        to.add(Comment(time, text, line=line))


def _token_pattern(tag: str) -> re.Pattern[str]:
    # The scan is linear because no alternative scans far, fails and is retried: an open comment
    # or element runs to the end of the file, and a start tag has at most 100 attributes.
    return re.compile(
        rf"""<(?:
            {tag}(?P<attributes>(?:\s+{_NAME}\s*=\s*{_QUOTED}){{0,100}})\s*
            (?:/>|>(?P<text>(?:\s*{_CDATA})?.*?)
                (?:</{tag}\s*>|(?P<cut>(?=<{tag}\s+{_NAME}\s*=\s*["'])|\Z)))
          | (?P<broken>{tag}(?![\w:.-]))
          | \?xml\s+version\s*=\s*["'](?P<version>\d)
          | !--.*?(?:-->|(?P<unclosed>\Z))
          | (?P<entity>!ENTITY)
        )""",
        re.VERBOSE | re.DOTALL | re.IGNORECASE,
    )


def _unescape(source: str) -> str:
    """Resolve CDATA, numeric references and the five predefined entities; the rest is text."""
    if "&" not in source and "<" not in source:
        return source
    text = _ESCAPE.sub(_resolve, source)
    # Some writers spell an emoji as two references, one for each half of its surrogate pair.
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")


def _resolve(escape: re.Match[str]) -> str:
    if escape["literal"] is not None:
        return escape["literal"]
    if "#" not in escape[0]:
        return html.unescape(escape[0])
    code = int(escape["decimal"]) if escape["decimal"] else int(escape["hex"], 16)
    return chr(code) if code <= sys.maxunicode else escape[0]


def _read_elements(document: str, path: Path) -> CommentFile:
    """Read each element that has a time and a text, as attributes, as children or as content."""
    result, nests = CommentFile(), "lyric-ttml" not in document  # Apple's lyrics have one clock

    def walk(element: Element, start: float) -> None:
        row: dict = {_local(child.tag): child.text for child in element} | _attributes(element)
        if "t" in row:  # YouTube's last caption may have no duration
            row.setdefault("d", None)
        row = row if "content" in row else {"text": None} | row
        with result.odd.skipping(None):
            for key in {"begin", "end", "dur"} & row.keys() if "begin" in row else ():
                row[key] = round(_ttml_seconds(row[key], root) + start * (key != "dur"), 3)
            if not is_row(row, Choice()) or _local(element.tag) in ("body", "div"):
                for child in element:  # in TTML, its times count from its parent's beginning
                    walk(child, row.get("begin", start) * nests)
            else:
                text = {"text": plain_text(_content(element))} if "text" in row else {}
                add_row(row | text, Choice(unit="s" if "begin" in row else None), None, result)

    try:
        walk(root := ElementTree.fromstring(document.lstrip()), 0)
    except DefusedXmlException as error:
        raise InputError(path, HAS_ENTITY) from error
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


def _ttml_seconds(value: str | None, root: Element) -> float:
    """Return the seconds in a time that TTML counts in frames, ticks or other units."""
    if not (parts := _TTML_TIME.fullmatch(value or "")):
        return parse_seconds(value)
    rates = _attributes(root)
    frame = 1 / max(float(rates.get("frameRate", 30)), 1)
    if parts[3]:
        return parse_seconds(parts[3]) + int(parts[4]) * frame
    tick = 1 / max(float(rates.get("tickRate", 1)), 1)
    return float(parts[1]) * {"h": 3600, "m": 60, "ms": 1e-3, "f": frame, "t": tick}[parts[2]]
