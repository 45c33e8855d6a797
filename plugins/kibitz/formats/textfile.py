"""This module reads a file, gzipped or not, as bytes or text, and says what a wrong one holds."""

import gzip
import io
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet

from kibitz.errors import InputError
from kibitz.formats.comment import DAMAGE, clean_text

logger = logging.getLogger(__name__)

MAX_BYTES = 256 * 2**20  # about three million comments of Bilibili XML
HAS_ENTITY = "declares an entity, and those are never expanded"

_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_ENCODINGS += ["gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"]
_ENCODINGS += ["cp874", "koi8-r", "iso8859-2", *(f"cp125{n}" for n in range(9))]
_FEW_DAMAGED = 100  # runs of bytes that are not UTF-8; in trials, only shorter texts were misread
_BAD_BYTES = re.compile("[\udc80-\udcff]+")
_ASCII_RUN = re.compile(rb"(?<=[\t-~]{12})[\t-~]+(?=[\t-~]{12})")
_HINT_BY_START = {
    r'[{\[] ?["{]': "JSON, perhaps a server's error",
    r"<(!doctype )?html": "a web page, perhaps a server's error",
    r"<[?!a-z]": "other XML",
}


def read_text(path: Path) -> str:
    """Return a file's text, with its line endings unchanged."""
    return decode(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    with open_bytes(path) as file:
        data = file.read(MAX_BYTES + 1)
    check_size(len(data), path)
    return data


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """Open a file, gunzipped if its bytes are gzip. Browsers unpack a file but keep `.gz`."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(path, f"is a damaged gzip file ({error})") from error
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error


def decode(data: bytes, name: Path | str) -> str:
    """Decode bytes, and drop any byte-order mark. `name` is their source, for error messages."""
    check_size(len(data), name)
    text, damaged = _BAD_BYTES.subn(DAMAGE, data.decode("utf-8-sig", "surrogateescape"))
    if not damaged or len(text) - len(text.encode("ascii", "ignore")) > 10 * damaged:
        return text  # nearly all that is not ASCII is UTF-8, which does not happen by chance
    # Times and markup would fill the sample, and editors do not update a declared encoding.
    sample = _ASCII_RUN.sub(b"", data)
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeError as error:
        problem = "is damaged, compressed or in an unknown encoding; save it as UTF-8"
        raise InputError(name, problem) from error
    if damaged < _FEW_DAMAGED and not str(encoding).startswith("utf"):
        logger.warning(f"{name}: guessed the encoding {encoding}; if it is wrong, save it as UTF-8")
    return text


def numbered_lines(text: str, first: int = 1) -> Iterator[tuple[int, str]]:
    """Yield each line after its number. Unlike `splitlines`, end it at LF, CR LF and CR only."""
    return enumerate(io.StringIO(text, newline=None), first)


def packed(data: bytes, path: Path) -> bytes:
    """Gzip the data if the name asks for it, with no date, so that equal data gives equal bytes."""
    return gzip.compress(data, mtime=0) if path.suffix.lower() == ".gz" else data


def check_size(size: int, name: Path | str) -> None:
    if size > MAX_BYTES:
        raise InputError(name, f"holds more than {MAX_BYTES // 2**20} MiB; split it")


def wrong_format_error(path: Path, text: str, expected: str) -> InputError:
    if not (start := clean_text(text.lstrip()[:120])):
        return InputError(path, "is empty")
    for pattern, kind in _HINT_BY_START.items():
        if re.match(pattern, start, re.IGNORECASE):
            return InputError(path, f"is not {expected} but {kind}: {start}")
    return InputError(path, f"is not {expected}; it starts: {start}")
