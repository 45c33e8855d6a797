"""Bilibili XML: `<d p="seconds,mode,...">text</d>` inside `<i>`.

Players show files that no XML parser accepts, and a recovering parser drops the text around a
bare `<` or `&`. So this scans for `<d>` elements and builds no tree.
"""

import re
import reprlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.cleaning import clean_text
from kibitz.formats.comment import Comment, CommentFile
from kibitz.formats.fields import annotated_comment, annotations
from kibitz.formats.textfile import decode, read_bytes
from kibitz.formats.times import MAX_SECONDS, is_possible_time

_NAME = r"[\w:.-]+"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CDATA = r"<!\[CDATA\[(?P<literal>(?:(?!<!\[CDATA\[).){0,4000}?)\]\]>"
# The scan is linear because no branch reads far and then gives up quietly: an unclosed comment
# or element runs to the end of the file, and a start tag that does not match ends the scan.
_TOKEN = re.compile(
    rf"""<(?:
        d(?:\sp="(?P<p>[^"&]*)")?  # the usual start, taken apart here for speed
        (?P<attributes>(?:\s+{_NAME}\s*=\s*{_QUOTED}){{0,100}})\s*
        (?:/>|>(?P<text>(?:\s*{_CDATA})?.*?)(?:</d\s*>|(?P<cut>(?=<d\s+{_NAME}\s*=\s*["'])|\Z)))
      | (?P<broken>d(?![\w:.-]))
      | \?xml\s+version\s*=\s*["'](?P<version>\d)
      | !--.*?(?:-->|(?P<unclosed>\Z))
      | (?P<entity>!ENTITY)
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_ATTRIBUTE = re.compile(rf"({_NAME})\s*=\s*({_QUOTED})")
_ESCAPE = re.compile(
    r"&(?:(?P<name>amp|lt|gt|quot|apos)|#(?P<decimal>[0-9]{1,10})|#[xX](?P<hex>[0-9a-fA-F]{1,8}));"
    f"|{_CDATA}",
    re.DOTALL,
)
_FIRST_ELEMENT = re.compile(rf"<({_NAME})")
_JSON_START = re.compile(r"\s*[{\[]")

_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}
_REFERENCES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
_NON_ASCII = bytes(range(0x80, 0x100))
_DRAWING_MODES = {7, 8, 9}  # positioned text, scripts, and BAS animations
_IMPOSSIBLE_TIME = "impossible time"

_HEADER = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<i>\n'
    "<chatserver>chat.bilibili.com</chatserver><chatid>0</chatid><mission>0</mission>"
    "<maxlimit>{count}</maxlimit><state>0</state><real_name>0</real_name><source>k-v</source>\n"
)
_PLAIN_STYLE = "1,25,16777215,0,0,0"  # scrolling, normal size, white; no date, pool or sender


def read(path: Path) -> CommentFile:
    # A crash can cut the file inside a character, and a whole file ends in ASCII.
    document = decode(read_bytes(path).rstrip(_NON_ASCII), path)
    if _JSON_START.match(document):
        start = clean_text(document[:120])
        raise InputError(path, f"holds JSON, not XML, perhaps a server's error: {start}")
    found = CommentFile()
    for line, element, version in _elements(document, path):
        try:
            _read_element(element, version, line, found)
        except ValueError as error:
            raise InputError(path, str(error), line) from error
    if not found.comments:
        _check_really_empty(document, found, path)
    return found


def render(comments: Iterable[Comment]) -> bytes:
    elements = [_render_element(comment, serial) for serial, comment in enumerate(comments, 1)]
    return "".join([_HEADER.format(count=len(elements)), *elements, "</i>\n"]).encode()


def _render_element(comment: Comment, serial: int) -> str:
    attributes = "".join(
        f' {name}="{"true" if value is True else str(value).translate(_REFERENCES)}"'
        for name, value in annotations(comment).items()
    )
    text = comment.text.translate(_REFERENCES)
    return f'<d p="{comment.time},{_PLAIN_STYLE},{serial}"{attributes}>{text}</d>\n'


def _elements(document: str, path: Path) -> Iterator[tuple[int, re.Match[str], str]]:
    """Each `<d>` with its line and the version of its file, which may be one of several joined."""
    line, counted, version = 1, 0, "1"
    for token in _TOKEN.finditer(document):
        line += document.count("\n", counted, token.start())
        counted = token.start()
        if token["attributes"] is not None:
            yield line, token, version
        elif token["version"]:
            version = token["version"]
        elif token["entity"]:
            raise InputError(path, "declares an entity, and those are never expanded", line)
        elif token["unclosed"] is not None:
            raise InputError(path, "has a <!-- that is never closed", line)
        elif token["broken"]:
            if document.find("</d>", counted) >= 0:
                start = clean_text(document[counted : counted + 60])
                raise InputError(path, f"has a malformed <d> tag: {start}", line)
            yield line, token, version
            return


def _read_element(element: re.Match[str], version: str, line: int, found: CommentFile) -> None:
    p, others, source, cut = element.group("p", "attributes", "text", "cut")
    if others is None or cut is not None:
        found.skipped["cut off"] += 1
        return
    text = clean_text(_unescape(source or ""))
    if not text:
        found.skipped["empty"] += 1
        return
    attributes = _attributes(others) if others else {}
    time, mode = _time_and_mode(attributes.get("p", p), version)
    if mode in _DRAWING_MODES:
        found.skipped["drawing code"] += 1
    elif not is_possible_time(time):
        found.skipped[_IMPOSSIBLE_TIME] += 1
    elif attributes:
        found.add(annotated_comment(time, text, attributes, line))
    else:
        found.add(Comment(time, text, line=line))


def _attributes(source: str) -> dict[str, str]:
    return {name.lower(): _unescape(value[1:-1]) for name, value in _ATTRIBUTE.findall(source)}


def _time_and_mode(p: str | None, version: str) -> tuple[float, int]:
    if p is None:
        raise ValueError("has a <d> without the p attribute that gives its time")
    fields = p.split(",", 4)
    try:
        if version == "2":
            return float(fields[2]) / 1000, int(fields[3])
        return float(fields[0]), int(fields[1])
    except (IndexError, ValueError) as error:
        layout = "id,pool,milliseconds,mode" if version == "2" else "seconds,mode"
        raise ValueError(f"p={reprlib.repr(p)} does not start with {layout}") from error


def _unescape(source: str) -> str:
    """Resolve CDATA, numeric references and the five predefined entities; the rest is text."""
    if "&" not in source and "<" not in source:
        return source
    text = _ESCAPE.sub(_resolve, source)
    # Some writers spell an emoji as two references, one for each half of its surrogate pair.
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")


def _resolve(escape: re.Match[str]) -> str:
    if escape["name"]:
        return _ENTITIES[escape["name"]]
    if escape["literal"] is not None:
        return escape["literal"]
    code = int(escape["decimal"]) if escape["decimal"] else int(escape["hex"], 16)
    return chr(code) if code <= sys.maxunicode else escape[0]


def _check_really_empty(document: str, found: CommentFile, path: Path) -> None:
    """Tell a video without comments from a file of another kind."""
    root = _FIRST_ELEMENT.search(document)
    if root is None:
        raise InputError(path, "holds no XML" if document.strip() else "is empty")
    if root[1].lower() != "i":
        raise InputError(path, f"is not Bilibili XML: it starts with <{root[1][:40]}>, not <i>")
    if found.skipped[_IMPOSSIBLE_TIME]:
        raise InputError(
            path,
            f"has no time between 0 and {MAX_SECONDS:,} seconds; if p gives the time third, "
            'in milliseconds, start the file with <?xml version="2.0"?>',
        )
