"""A video's features, from a file that holds {video: {second: vector}}."""

import reprlib
from typing import Any

import numpy as np

from kibitz.errors import InputError
from kibitz.formats.benchmarks.pickles import FeatureFile

_MAX_SECONDS_A_FRAME = 10  # sparser keys are frame numbers or milliseconds
_LAYOUT = "{video: {second: features}}"


class VideoFrames:
    def __init__(self, file: FeatureFile) -> None:
        if not isinstance(file.content, dict):
            raise InputError(file.path, f"must hold {_LAYOUT}")
        self.file = file
        self.filled = 0  # seconds that had no frame of their own
        # JSON and the pickle need not agree on whether a video's name is a number.
        self.videos = {str(video): frames for video, frames in file.content.items()}

    def read(self, video: str) -> np.ndarray:
        """[seconds, features]. A missing second repeats the frame before it, or else the first."""
        frames, place = self.videos.get(video, ()), f"video {reprlib.repr(video)}"
        if not isinstance(frames, dict) or not frames:
            return self.file.vectors(frames or (), place)
        by_second = {self._second(key, place): frame for key, frame in frames.items()}
        seconds = sorted(by_second)
        if seconds[-1] > _MAX_SECONDS_A_FRAME * len(seconds):
            problem = f"has {len(seconds):,} frames up to second {seconds[-1]:,}"
            raise InputError(self.file.path, f"{place} {problem}; it needs one a second")
        rows = [self._vector(by_second[s], f"{place}, second {s}") for s in seconds]
        shown = np.searchsorted(seconds, np.arange(seconds[-1] + 1), side="right") - 1
        self.filled += len(shown) - len(seconds)
        return np.concatenate(rows)[np.maximum(shown, 0)]

    def _second(self, key: Any, place: str) -> int:
        if not (str(key).isdecimal() and len(str(key)) < 10):
            problem = f"{place} has the key {reprlib.repr(key)}; the file must hold {_LAYOUT}"
            raise InputError(self.file.path, problem)
        return int(key)

    def _vector(self, frame: Any, place: str) -> np.ndarray:
        vectors = self.file.vectors(frame, place)
        if len(vectors) != 1:
            raise InputError(self.file.path, f"{place} has {len(vectors)} vectors, not one")
        return vectors
