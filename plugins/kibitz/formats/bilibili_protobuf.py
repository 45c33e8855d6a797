"""Bilibili's protobuf segments. Segments joined end to end are one valid segment."""

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from kibitz.errors import InputError
from kibitz.formats.bilibili_xml import DRAWING_MODES
from kibitz.formats.comment import DRAWING, Comment, CommentFile, clean_text
from kibitz.formats.textfile import read_bytes
from kibitz.formats.wrong_file_hints import wrong_kind

_SEGMENT_STARTS = b"\x0a\x10\x1a\x20\x22\x2a"  # the keys of the fields that a segment has


def read(path: Path) -> CommentFile:
    data = read_bytes(path)
    if data[:1] not in _SEGMENT_STARTS:
        raise _not_protobuf(data, path)
    try:
        entries = _segment_class().FromString(data).entries
    except DecodeError as error:
        if data.lstrip().startswith((b'{"', b"<!", b"<?", b"<h")):
            raise _not_protobuf(data, path) from error
        raise InputError(path, "is cut off or damaged protobuf; download it again") from error
    found = CommentFile()
    for number, entry in enumerate(entries, 1):
        if entry.mode in DRAWING_MODES:
            found.skipped[DRAWING] += 1
            continue
        try:
            found.add(Comment(entry.milliseconds / 1000, clean_text(entry.text.decode())))
        except UnicodeDecodeError as error:
            raise InputError(path, f"is damaged: comment {number} is not UTF-8") from error
    return found


def _not_protobuf(data: bytes, path: Path) -> InputError:
    return wrong_kind(path, data[:500].decode(errors="replace"), "Bilibili protobuf")


@cache
def _segment_class() -> Any:
    """Described here, since code from protoc is tied to one version of the runtime."""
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
