"""This module reads Bilibili's protobuf files."""

from pathlib import Path

from google.protobuf import descriptor_pb2, message_factory, text_format
from google.protobuf.message import DecodeError

from kibitz.errors import InputError
from kibitz.formats.comment import DRAWING, DRAWING_MODES, Comment, CommentFile, clean_text
from kibitz.formats.textfile import read_bytes, wrong_format_error

_SEGMENT_STARTS = b"\x0a\x10\x1a\x20\x22\x2a"  # a segment starts with one of these field keys
_SCHEMA = """name: "segment.proto" syntax: "proto3"
message_type { name: "Entry"
  field { name: "milliseconds" number: 2 type: TYPE_INT32 }
  field { name: "mode" number: 3 type: TYPE_INT32 }
  field { name: "text" number: 7 type: TYPE_BYTES } }
message_type { name: "Segment"
  field { name: "entries" number: 1 type: TYPE_MESSAGE type_name: ".Entry" label: LABEL_REPEATED } }
"""
# The class is built here, because code from protoc is tied to one protobuf version.
_FILE = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
_SEGMENT = message_factory.GetMessages([_FILE])["Segment"]


def read(path: Path) -> CommentFile:
    """Read a protobuf segment. Several segments joined end to end are also a valid segment."""
    data = read_bytes(path)
    wrong_file = wrong_format_error(path, data[:500].decode(errors="replace"), "Bilibili protobuf")
    if data[:1] not in _SEGMENT_STARTS:
        raise wrong_file
    try:
        entries = _SEGMENT.FromString(data).entries
    except DecodeError as error:
        if data.lstrip().startswith((b'{"', b"<!", b"<?", b"<h")):
            raise wrong_file from error
        raise InputError(path, "is cut off or damaged protobuf; download it again") from error
    result = CommentFile()
    for number, entry in enumerate(entries, 1):
        with result.odd.skipping(None, f"comment {number} is damaged:"):
            if str(entry.mode) in DRAWING_MODES:
                result.skipped[DRAWING] += 1
            else:
                result.add(Comment(entry.milliseconds / 1000, clean_text(entry.text.decode())))
    return result
