"""This module reads Bilibili's XML and protobuf files, and writes its XML."""

import reprlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from kibitz.errors import InputError
from kibitz.formats.comment import DRAWING, IMPOSSIBLE_TIME, Comment, CommentFile, clean_text
from kibitz.formats.fields import build_comment, optional_fields
from kibitz.formats.textfile import read_bytes
from kibitz.formats.times import MAX_SECONDS
from kibitz.formats.wrong_file_hints import wrong_format_error
from kibitz.formats.xml_scanner import scan_elements

_DRAWING_MODES = {7, 8, 9}  # positioned text, scripts, and BAS animations
_SEGMENT_STARTS = b"\x0a\x10\x1a\x20\x22\x2a"  # a segment starts with one of these field keys
_XML_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
_XML_HEADER = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<i>\n'
    "<chatserver>chat.bilibili.com</chatserver><chatid>0</chatid><mission>0</mission>"
    "<maxlimit>{count}</maxlimit><state>0</state><real_name>0</real_name><source>k-v</source>\n"
)
_PLAIN_STYLE = "1,25,16777215,0,0,0"  # scrolling, normal size, white; no date, pool or sender


def parse_xml(document: str, path: Path) -> CommentFile:
    """Parse the `<d p="seconds,mode,...">text</d>` elements inside `<i>`."""
    result = CommentFile()
    for line, text, attributes, version in scan_elements(document, "d", path, result):
        try:
            time, mode = _time_and_mode(attributes.pop("p", None), version)
            if mode in _DRAWING_MODES:
                result.skipped[DRAWING] += 1
            elif attributes:
                result.add(build_comment(time, text, attributes, line))
            else:
                result.add(Comment(time, text, line=line))
        except ValueError as error:
            raise InputError(path, str(error), line) from error
    if result.skipped[IMPOSSIBLE_TIME] and not result.comments:
        raise InputError(
            path,
            f"has no time between 0 and {MAX_SECONDS:,} seconds; if p gives the time third, "
            'in milliseconds, start the file with <?xml version="2.0"?>',
        )
    return result


def render_xml(comments: Iterable[Comment]) -> bytes:
    elements = [_render_element(comment, serial) for serial, comment in enumerate(comments, 1)]
    return "".join([_XML_HEADER.format(count=len(elements)), *elements, "</i>\n"]).encode()


def _render_element(comment: Comment, serial: int) -> str:
    attributes = "".join(
        f' {name}="{"true" if value is True else str(value).translate(_XML_ESCAPES)}"'
        for name, value in optional_fields(comment).items()
    )
    text = comment.text.translate(_XML_ESCAPES)
    return f'<d p="{comment.time},{_PLAIN_STYLE},{serial}"{attributes}>{text}</d>\n'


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


def read_protobuf(path: Path) -> CommentFile:
    """Read a protobuf segment. Several segments joined end to end are also a valid segment."""
    data = read_bytes(path)
    if data[:1] not in _SEGMENT_STARTS:
        raise _not_protobuf(data, path)
    try:
        entries = _segment_class().FromString(data).entries
    except DecodeError as error:
        if data.lstrip().startswith((b'{"', b"<!", b"<?", b"<h")):
            raise _not_protobuf(data, path) from error
        raise InputError(path, "is cut off or damaged protobuf; download it again") from error
    result = CommentFile()
    for number, entry in enumerate(entries, 1):
        if entry.mode in _DRAWING_MODES:
            result.skipped[DRAWING] += 1
            continue
        try:
            result.add(Comment(entry.milliseconds / 1000, clean_text(entry.text.decode())))
        except UnicodeDecodeError as error:
            raise InputError(path, f"is damaged: comment {number} is not UTF-8") from error
    return result


def _not_protobuf(data: bytes, path: Path) -> InputError:
    return wrong_format_error(path, data[:500].decode(errors="replace"), "Bilibili protobuf")


@cache
def _segment_class() -> Any:
    """Build the message class here, because code from protoc is tied to one protobuf version."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="segment.proto", syntax="proto3")
    entry = file.message_type.add(name="Entry")
    entry.field.add(name="milliseconds", number=2, type=field.TYPE_INT32)
    entry.field.add(name="mode", number=3, type=field.TYPE_INT32)
    entry.field.add(name="text", number=7, type=field.TYPE_BYTES)
    file.message_type.add(name="Segment").field.add(
        name="entries",
        number=1,
        type=field.TYPE_MESSAGE,
        type_name=".Entry",
        label=field.LABEL_REPEATED,
    )
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Segment"))
