"""This module makes the features of a video's frames and of images, or reads a user's own."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice, repeat
from pathlib import Path
from tokenize import TokenError

import av
import numpy as np

from kibitz.errors import InputError
from kibitz.media.cache import cache_key, cached_array, picture_key
from kibitz.media.encoders import FrameEncoder
from kibitz.media.pictures import read_image
from kibitz.media.recording import MAX_HOURS, Recording
from kibitz.media.scenes import as_jpeg, by_scene
from kibitz.media.tower import VisionTower
from kibitz.outputs import cache_folder
from kibitz.progress import progress

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mkv", ".webm", ".mov", ".flv", ".avi", ".ts", ".mpg", ".wmv")
_BATCH_SIZE = 8


def video_features(video: Path, encoder: FrameEncoder, cache: Path | None = None) -> np.ndarray:
    """Return float16 [seconds, features], from the cache if video and encoder are unchanged."""
    cache = cache or cache_folder("frames")
    if isinstance(encoder, VisionTower):
        seconds = progress(range(video_seconds(video)), "Looking")
        frames = (frame for frame, _ in zip(read_frames(video, None), seconds, strict=True))
        return np.stack(list(by_scene(frames, partial(_look, encoder, cache))))
    key = cache_key(video, encoder.name, encoder.fingerprint)
    return cached_array(cache, key, lambda: _encode(read_frames(video, encoder.side), encoder))


def video_pictures(video: Path) -> list[bytes]:
    """Return a JPEG file for each second. It stays the same until the scene changes."""
    return list(by_scene(read_frames(video, None), as_jpeg))


def video_seconds(video: Path) -> int:
    """Return the length of `video_features`, or else that of the sound, without decoding it all."""
    with Recording(video) as recording:
        stream = recording.picture or recording.sound
        if stream and (seconds := recording.seconds(stream)):
            return seconds
    raise InputError(video, "has no video frames")


def image_features(images: Sequence[Path], encoder: FrameEncoder) -> np.ndarray:
    """Return float16 [images, features]. There must be at least one image."""
    pictures = (read_image(path, encoder.side) for path in images)
    if isinstance(encoder, VisionTower):
        return np.stack([_look(encoder, cache_folder("frames"), each) for each in pictures])
    return _encode(pictures, encoder)


def read_features(path: Path) -> np.ndarray:
    """Return a user's own features of a video, from a `.npy` file, as float16 [seconds, width]."""
    try:
        stored = np.lib.format.open_memmap(path, "r")  # this never unpickles
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(path, "is not a whole array of numbers, as numpy.save writes") from error
    if stored.dtype.kind not in "biuf":
        raise InputError(path, f"holds values of type {stored.dtype}, not real numbers")
    if stored.ndim != 2 or not stored.size:
        raise InputError(path, f"has the shape {stored.shape}; it must be [seconds, width]")
    if len(stored) > MAX_HOURS * 3600:
        raise InputError(path, f"has {len(stored):,} rows, one a second: over {MAX_HOURS} hours")
    with np.errstate(over="ignore"):
        features = np.array(stored, np.float16, order="C")
    if len(faults := np.flatnonzero(~np.isfinite(features).all(1))):
        value = stored[faults[0]][~np.isfinite(features[faults[0]])][0]
        problem = f"holds {'NaN' if np.isnan(value) else value} in row {faults[0]}"
        raise InputError(path, f"{problem}; every feature must be a number within ±65,504")
    return features


def _look(tower: VisionTower, cache: Path, picture: np.ndarray) -> np.ndarray:
    """Return a picture's features. A look takes seconds, so each is cached as soon as it ends."""
    key = picture_key(picture, tower.name, tower.fingerprint)
    return cached_array(cache, key, lambda: tower.encode(picture[None])[0].astype(np.float16))


def _encode(stream: Iterator[np.ndarray], encoder: FrameEncoder) -> np.ndarray:
    features = []
    for _, same_size in groupby(stream, np.shape):
        while batch := list(islice(same_size, _BATCH_SIZE)):
            features.append(encoder.encode(np.stack(batch)).astype(np.float16))
    return np.concatenate(features)


def read_frames(path: Path, side: int | None) -> Iterator[np.ndarray]:
    """Yield the first frame of each second, as uint8 RGB, squeezed to a square if `side` is given.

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


def _resize(frame: av.VideoFrame, side: int | None) -> np.ndarray:
    picture = frame.to_ndarray(width=side, height=side, format="rgb24", interpolation="AREA")
    return np.rot90(picture, round(frame.rotation / 90))  # phones store pictures on their side
