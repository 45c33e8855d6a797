"""A video's frame features, computed once and kept."""

import hashlib
import os
from itertools import islice
from pathlib import Path

import numpy as np

from kibitz.outputs import whole_file
from kibitz.vision.encoders import FrameEncoder
from kibitz.vision.frames import pictures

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
        stream = pictures(video, encoder.side)
        batches = iter(lambda: list(islice(stream, _BATCH)), [])
        features = [encoder.encode(np.stack(batch)).astype(np.float16) for batch in batches]
        with whole_file(cached) as path:
            np.save(path, np.concatenate(features))
    return np.load(cached)
