"""This module keeps what was computed from a video, so that it need not be computed again."""

import hashlib
import io
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from kibitz.errors import InputError
from kibitz.outputs import write_file

logger = logging.getLogger(__name__)

_VERSION = 2  # raise it when a video's features or transcript would come out differently


def cache_key(video: Path, *settings: object) -> str:
    """Return a file name that changes with the video, and with the settings that process it."""
    return hashlib.sha256(ascii((_VERSION, fingerprint(video), settings)).encode()).hexdigest()


def picture_key(picture: np.ndarray, *settings: object) -> str:
    """Return a file name that changes with the picture's pixels, and with the settings."""
    described = ascii((_VERSION, picture.shape, settings)).encode()
    return hashlib.sha256(described + picture.tobytes()).hexdigest()


def fingerprint(path: Path) -> tuple[str, int, int]:
    try:
        stat = path.stat()
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    return str(path.resolve()), stat.st_size, stat.st_mtime_ns


def cached_array(folder: Path, key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """Return the array that `folder` holds under `key`, or else compute it and store it there."""
    entry = folder / f"{key}.npy"
    with suppress(OSError, ValueError, EOFError):  # the entry is missing or damaged
        return np.load(entry)
    np.save(content := io.BytesIO(), array := compute())
    store(entry, content.getbuffer())
    return array


def store(entry: Path, content: bytes | memoryview) -> None:
    """Write an entry whole. A cache that cannot be written is done without."""
    try:
        write_file(entry, content)
    except (OSError, InputError):
        _warn_once(entry.parent)


@cache
def _warn_once(folder: Path) -> None:
    logger.warning("The cache in %s cannot be written, so this work will not be kept.", folder)
