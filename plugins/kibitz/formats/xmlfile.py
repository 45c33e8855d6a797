"""This module reads an XML file of comments, after detecting if it is Bilibili's or niconico's."""

import re
from pathlib import Path

from kibitz.formats import bilibili, niconico
from kibitz.formats.comment import CommentFile
from kibitz.formats.textfile import decode, read_bytes
from kibitz.formats.wrong_file_hints import wrong_format_error
from kibitz.formats.xml_scanner import NAME

_NON_ASCII = bytes(range(0x80, 0x100))
_FIRST_ELEMENT = re.compile(rf"<({NAME})")
_SITE_TAG = re.compile(r"<(?:(?P<niconico>packet|chat)|i|d)[\s>/]", re.IGNORECASE)
_JSON_START = re.compile(r"\s*[{\[]")
_EXPECTED = "Bilibili or niconico XML"


def read(path: Path) -> CommentFile:
    # A crash can cut a character in two. Strip trailing non-ASCII bytes: a whole file has none.
    document = decode(read_bytes(path).rstrip(_NON_ASCII), path)
    root = _FIRST_ELEMENT.search(document)
    if root is None or _JSON_START.match(document):
        raise wrong_format_error(path, document, _EXPECTED)
    site_tag = _SITE_TAG.search(document)
    parse = niconico.parse_xml if site_tag and site_tag["niconico"] else bilibili.parse_xml
    result = parse(document, path)
    if not result.comments and root[1].lower() not in ("i", "packet"):
        raise wrong_format_error(path, document, _EXPECTED)
    return result
