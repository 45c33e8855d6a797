"""Files, gzipped or not, as bytes and as text."""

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
    """A file's text, with its line endings as they are."""
    return decode(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    """A file's bytes, gunzipped by their content: browsers unpack a download and keep its name."""
    try:
        with path.open("rb") as file:
            data = _within_limit(file.read(MAX_BYTES + 1), path)
        if data.startswith(_GZIP_MAGIC):
            with gzip.open(io.BytesIO(data)) as unpacked:
                data = _within_limit(unpacked.read(MAX_BYTES + 1), path)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(path, f"is a damaged gzip file ({error})") from error
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    return data


def decode(data: bytes, name: Path | str) -> str:
    """Bytes as text, without a byte-order mark. `name` says in an error where they came from."""
    # Comments are full of kaomoji and symbols that look like a wrong decoding, so no reading is
    # dropped for being odd. Declarations are ignored: editors change the encoding and leave them.
    readings = charset_normalizer.from_bytes(
        _within_limit(data, name),
        steps=16,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    )
    if not readings:
        raise InputError(name, "is damaged, compressed or in an unknown encoding; save it as UTF-8")
    # The readings come best first, but an odd UTF-8 text can rank below its own mojibake.
    return str(max(readings, key=lambda reading: "utf_8" in reading.could_be_from_charset))


def check_size(size: int, name: Path | str) -> None:
    if size > MAX_BYTES:
        raise InputError(name, f"holds more than {MAX_BYTES // 2**20} MiB; split it")


def _within_limit(data: bytes, name: Path | str) -> bytes:
    check_size(len(data), name)
    return data
