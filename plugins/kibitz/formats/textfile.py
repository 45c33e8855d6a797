"""This module reads a file, gzipped or not, as bytes or as text in a detected encoding."""

import gzip
import io
import math
import zlib
from pathlib import Path

import charset_normalizer

from kibitz.errors import InputError

MAX_BYTES = 256 * 2**20  # about three million comments of Bilibili XML

_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "gb18030", "cp950", "cp932", "cp1252"]


def read_text(path: Path) -> str:
    """Return a file's text, with its line endings unchanged."""
    return decode(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    """Return a file's bytes, gunzipped if they are gzip. Browsers unpack a file but keep `.gz`."""
    try:
        with path.open("rb") as file:
            data = _read_limited(file, path)
        if data.startswith(_GZIP_MAGIC):
            with gzip.open(io.BytesIO(data)) as unpacked:
                data = _read_limited(unpacked, path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(path, f"is a damaged gzip file ({error})") from error
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    return data


def decode(data: bytes, name: Path | str) -> str:
    """Decode bytes, and drop any byte-order mark. `name` is their source, for error messages."""
    check_size(len(data), name)
    # Comments are full of emoticons and symbols that look like a wrong decoding, so no candidate is
    # dropped for looking odd. A declared encoding is ignored, because editors do not update it.
    candidates = charset_normalizer.from_bytes(
        data,
        steps=16,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    )
    if not candidates:
        raise InputError(name, "is damaged, compressed or in an unknown encoding; save it as UTF-8")
    # The best candidate comes first, but unusual UTF-8 text can rank below a wrong decoding of it.
    return str(max(candidates, key=lambda each: "utf_8" in each.could_be_from_charset))


def check_size(size: int, name: Path | str) -> None:
    if size > MAX_BYTES:
        raise InputError(name, f"holds more than {MAX_BYTES // 2**20} MiB; split it")


def _read_limited(file: io.BufferedIOBase, path: Path) -> bytes:
    data = file.read(MAX_BYTES + 1)
    check_size(len(data), path)
    return data
