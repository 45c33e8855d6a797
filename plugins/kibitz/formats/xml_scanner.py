"""This module finds the comment elements of an XML file, even when the XML is malformed.

Video players accept files that no XML parser does, and a recovering parser drops the text around a
bare `<` or `&`. So this scans for one kind of element, builds no tree and expands no entity.
"""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kibitz.errors import InputError
from kibitz.formats.comment import CUT_OFF, CommentFile, clean_text

NAME = r"[\w:.-]+"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_CDATA = r"<!\[CDATA\[(?P<literal>(?:(?!<!\[CDATA\[).){0,4000}?)\]\]>"
_ATTRIBUTE = re.compile(rf"({NAME})\s*=\s*({_QUOTED})")
_ESCAPE = re.compile(
    r"&(?:(?P<name>amp|lt|gt|quot|apos)|#(?P<decimal>[0-9]{1,10})|#[xX](?P<hex>[0-9a-fA-F]{1,8}));"
    f"|{_CDATA}",
    re.DOTALL,
)
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


class Element(NamedTuple):
    """An Element holds the cleaned text and the attributes of one comment's XML element."""

    line: int
    text: str
    attributes: dict[str, str]  # the names are in lower case
    version: str  # the major version of the nearest XML declaration before it


def scan_elements(document: str, tag: str, path: Path, result: CommentFile) -> Iterator[Element]:
    """Yield each complete `<tag>` that has text. Count the others in `result.skipped`."""
    line, counted_to, version = 1, 0, "1"
    for token in _token_pattern(tag).finditer(document):
        line += document.count("\n", counted_to, token.start())
        counted_to = token.start()
        if token["attributes"] is not None:
            if token["cut"] is not None:
                result.skipped[CUT_OFF] += 1
            elif text := clean_text(_unescape(token["text"] or "")):
                yield Element(line, text, _attributes(token["attributes"]), version)
            else:
                result.skipped["empty"] += 1
        elif token["version"]:
            version = token["version"]
        elif token["entity"]:
            raise InputError(path, "declares an entity, and those are never expanded", line)
        elif token["unclosed"] is not None:
            raise InputError(path, "has a <!-- that is never closed", line)
        elif token["broken"]:
            if document.find(f"</{tag}>", counted_to) >= 0:
                start = clean_text(document[counted_to : counted_to + 60])
                raise InputError(path, f"has a malformed <{tag}> tag: {start}", line)
            result.skipped[CUT_OFF] += 1
            return


@cache
def _token_pattern(tag: str) -> re.Pattern[str]:
    # The scan is linear because no alternative scans far, fails and is retried: an open comment
    # or element runs to the end of the file, and a start tag that does not match ends the scan.
    return re.compile(
        rf"""<(?:
            {tag}(?P<attributes>(?:\s+{NAME}\s*=\s*{_QUOTED}){{0,100}})\s*
            (?:/>|>(?P<text>(?:\s*{_CDATA})?.*?)
                (?:</{tag}\s*>|(?P<cut>(?=<{tag}\s+{NAME}\s*=\s*["'])|\Z)))
          | (?P<broken>{tag}(?![\w:.-]))
          | \?xml\s+version\s*=\s*["'](?P<version>\d)
          | !--.*?(?:-->|(?P<unclosed>\Z))
          | (?P<entity>!ENTITY)
        )""",
        re.VERBOSE | re.DOTALL | re.IGNORECASE,
    )


def _attributes(source: str) -> dict[str, str]:
    return {name.lower(): _unescape(value[1:-1]) for name, value in _ATTRIBUTE.findall(source)}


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
