"""This module encodes a video's frames, and images, into features. A video's are cached."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, repeat
from pathlib import Path

import av
import numpy as np

from kibitz.errors import InputError
from kibitz.media.cache import cache_folder, cache_key, store
from kibitz.media.encoders import FrameEncoder
from kibitz.media.pictures import read_image
from kibitz.media.recording import Recording

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mkv", ".webm", ".mov", ".flv", ".avi", ".ts", ".mpg", ".wmv"}
_BATCH_SIZE = 8


def default_cache() -> Path:
    return cache_folder("frames")


def video_features(video: Path, encoder: FrameEncoder, cache: Path | None = None) -> np.ndarray:
    """Return float16 [seconds, features], from the cache if video and encoder are unchanged."""
    entry = (cache or default_cache()) / f"{cache_key(video, encoder.name, encoder.revision)}.npy"
    with suppress(OSError, ValueError, EOFError):  # the entry is missing or damaged
        return np.load(entry)
    features = _encode(read_frames(video, encoder.side), encoder)
    np.save(content := io.BytesIO(), features)
    store(entry, content.getbuffer())
    return features


def video_seconds(video: Path) -> int:
    """Return the length of `video_features`, or else that of the sound, without decoding it all."""
    with Recording(video) as recording:
        stream = recording.picture or recording.sound
        if stream and (seconds := recording.seconds(stream)):
            return seconds
    raise InputError(video, "has no video frames")


def image_features(images: Sequence[Path], encoder: FrameEncoder) -> np.ndarray:
    """Return float16 [images, features]. There must be at least one image."""
    return _encode((read_image(path, encoder.side) for path in images), encoder)


def _encode(stream: Iterator[np.ndarray], encoder: FrameEncoder) -> np.ndarray:
    batches = iter(lambda: list(islice(stream, _BATCH_SIZE)), [])
    return np.concatenate([encoder.encode(np.stack(each)).astype(np.float16) for each in batches])


def read_frames(path: Path, side: int) -> Iterator[np.ndarray]:
    """Yield the first frame of each second, resized without cropping to uint8 [side, side, 3].

    A second with no frame of its own repeats the picture that was still on the screen, and the
    seconds before the picture begins take its first frame.
    """
    second, previous = 0, None
    with Recording(path) as recording:
        seconds = video_seconds(path) if recording.picture else 0
        for time, frame in recording.frames(recording.picture) if recording.picture else ():
            while second <= time and second < seconds:
                shown = frame if time < second + 1 or previous is None else previous
                yield _resize(shown, side)
                second += 1
            previous = frame
    if previous is None:
        raise InputError(path, "has no video frames")
    yield from repeat(_resize(previous, side), seconds - second)  # the last packets were damaged


def _resize(frame: av.VideoFrame, side: int) -> np.ndarray:
    picture = frame.to_ndarray(width=side, height=side, format="rgb24", interpolation="AREA")
    return np.rot90(picture, round(frame.rotation / 90))  # phones store pictures on their side
