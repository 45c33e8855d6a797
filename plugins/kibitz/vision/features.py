"""The features of images, and of a video's frames, which are computed once and kept."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from kibitz.outputs import whole_file
from kibitz.vision.encoders import FrameEncoder
from kibitz.vision.frames import pictures, still_picture

_BATCH = 8


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kibitz", "frames")


def video_features(video: Path, encoder: FrameEncoder, cache: Path | None = None) -> np.ndarray:
    """[seconds, features] in half precision, from the cache if video and encoder are unchanged."""
    stat = video.stat()
    identity = (
        str(video.resolve()),
        stat.st_size,
        stat.st_mtime_ns,
        encoder.name,
        encoder.revision,
    )
    key = hashlib.sha256(ascii(identity).encode()).hexdigest()
    cached = (cache or default_cache()) / f"{key}.npy"
    if not cached.exists():
        features = _encode(pictures(video, encoder.side), encoder)
        with whole_file(cached) as path:
            np.save(path, features)
    return np.load(cached)


def image_features(images: Sequence[Path], encoder: FrameEncoder) -> np.ndarray:
    """[images, features] in half precision, of one image or more."""
    return _encode((still_picture(path, encoder.side) for path in images), encoder)


def _encode(stream: Iterator[np.ndarray], encoder: FrameEncoder) -> np.ndarray:
    batches = iter(lambda: list(islice(stream, _BATCH)), [])
    return np.concatenate([encoder.encode(np.stack(each)).astype(np.float16) for each in batches])
