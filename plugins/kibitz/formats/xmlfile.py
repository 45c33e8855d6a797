"""Tells Bilibili's XML from niconico's."""

import re
from pathlib import Path

from kibitz.formats import bilibili_xml, niconico
from kibitz.formats.comment import CommentFile
from kibitz.formats.markup import NAME
from kibitz.formats.textfile import decode, read_bytes
from kibitz.formats.wrong_file_hints import wrong_kind

_NON_ASCII = bytes(range(0x80, 0x100))
_FIRST_ELEMENT = re.compile(rf"<({NAME})")
_NICONICO = re.compile(r"<(?:(packet|chat)|i|d)[\s>/]", re.IGNORECASE)
_JSON_START = re.compile(r"\s*[{\[]")
_KIND = "Bilibili or niconico XML"


def read(path: Path) -> CommentFile:
    # A crash can cut the file inside a character, and a whole file ends in ASCII.
    document = decode(read_bytes(path).rstrip(_NON_ASCII), path)
    root = _FIRST_ELEMENT.search(document)
    if root is None or _JSON_START.match(document):
        raise wrong_kind(path, document, _KIND)
    telling = _NICONICO.search(document)
    found = (niconico.parse_xml if telling and telling[1] else bilibili_xml.parse)(document, path)
    if not found.comments and root[1].lower() not in ("i", "packet"):
        raise wrong_kind(path, document, _KIND)
    return found
