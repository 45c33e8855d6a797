"""This module decodes videos and images, and encodes them into features that are cached."""

import hashlib
import io
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import av
import numpy as np

from kibitz.errors import InputError
from kibitz.formats.textfile import read_bytes
from kibitz.media.encoders import FrameEncoder
from kibitz.outputs import atomic_file

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mkv", ".webm", ".mov", ".flv", ".avi", ".ts", ".mpg", ".wmv"}
MAX_HOURS = 48
_NO_IMAGE = "is damaged, or is not an image such as JPEG, PNG, WebP or GIF"
_BATCH_SIZE = 8


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kibitz", "frames")


def video_features(video: Path, encoder: FrameEncoder, cache: Path | None = None) -> np.ndarray:
    """Return float16 [seconds, features], from the cache if video and encoder are unchanged."""
    stat = video.stat()
    file = str(video.resolve()), stat.st_size, stat.st_mtime_ns
    key = hashlib.sha256(ascii((*file, encoder.name, encoder.revision)).encode()).hexdigest()
    cached = (cache or default_cache()) / f"{key}.npy"
    if not cached.exists():
        features = _encode(read_frames(video, encoder.side), encoder)
        with atomic_file(cached) as path:
            np.save(path, features)
    return np.load(cached)


def image_features(images: Sequence[Path], encoder: FrameEncoder) -> np.ndarray:
    """Return float16 [images, features]. There must be at least one image."""
    return _encode((read_image(path, encoder.side) for path in images), encoder)


def _encode(stream: Iterator[np.ndarray], encoder: FrameEncoder) -> np.ndarray:
    batches = iter(lambda: list(islice(stream, _BATCH_SIZE)), [])
    return np.concatenate([encoder.encode(np.stack(each)).astype(np.float16) for each in batches])


def read_frames(path: Path, side: int) -> Iterator[np.ndarray]:
    """Yield the first frame of each second, resized without cropping to uint8 [side, side, 3].

    A second with no frame of its own repeats the picture that was still on the screen.
    """
    second = 0
    previous = None
    for time, frame in _timed_frames(path):
        if time > MAX_HOURS * 3600:
            raise InputError(path, f"is longer than the limit of {MAX_HOURS} hours")
        while second <= time:
            shown = frame if time < second + 1 or previous is None else previous
            yield _resize(shown, side)
            second += 1
        previous = frame
    if previous is None:
        raise InputError(path, "has no video frames")


def read_image(path: Path, side: int) -> np.ndarray:
    """Return an image, or an animation's first frame, resized in the same way as video frames."""
    # Given a name, FFmpeg would trust its suffix and read `%d` in it as a pattern.
    try:
        content = io.BytesIO(read_bytes(path))
        with av.open(content, "r", options={"protocol_whitelist": "none"}) as container:
            for stream in container.streams.video[:1]:
                for frame in container.decode(stream):
                    return _resize(frame, side)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(path, _NO_IMAGE) from error
    raise InputError(path, _NO_IMAGE)


def _resize(frame: av.VideoFrame, side: int) -> np.ndarray:
    picture = frame.to_ndarray(width=side, height=side, format="rgb24", interpolation="AREA")
    return np.rot90(picture, round(frame.rotation / 90))  # phones store pictures on their side


def _timed_frames(path: Path) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield the time of each frame, in seconds since the first, and the frame."""
    try:
        # The whitelist stops a playlist saved under a video's name from reaching the network.
        with av.open(str(path.resolve()), options={"protocol_whitelist": "file"}) as container:
            for stream in container.streams.video[:1]:
                stream.thread_type = "AUTO"
                start = None
                for frame in container.decode(stream):
                    if frame.time is not None:
                        start = frame.time if start is None else start
                        yield round(frame.time - start, 3), frame
    except av.FFmpegError as error:
        raise InputError(path, f"cannot be read as a video ({error.strerror})") from error
