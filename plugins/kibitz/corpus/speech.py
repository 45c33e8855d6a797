"""This module stores the lines that are said in each video, and reads them by moment."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from kibitz.corpus.arrays import Ragged, Texts
from kibitz.corpus.tokens import open_tokens
from kibitz.formats.times import MAX_SECONDS
from kibitz.text import Vocabulary

SPEECH = "speech"  # the name of the set of texts
SPEECH_TIMES = f"{SPEECH}.times"  # ragged, by video


def holds_speech(folder: Path) -> bool:
    return (folder / f"{SPEECH_TIMES}.npy").exists()


class StoredSpeech:
    """This class reads a prepared folder's speech. A row is a line's index in the whole folder."""

    def __init__(self, folder: Path, vocabulary: Vocabulary | None = None) -> None:
        self.texts, self.tokens = Texts(folder, SPEECH), open_tokens(folder, SPEECH, vocabulary)
        self._times = Ragged.open(folder, SPEECH_TIMES)
        videos = np.repeat(np.arange(len(self._times)), self._times.lengths())
        self._on_one_clock = _on_one_clock(videos, self._times.values)

    def latest(self, videos: ArrayLike, seconds: ArrayLike, count: int) -> tuple[np.ndarray, ...]:
        """Return where the last `count` lines that began before each moment start and end."""
        ends = np.searchsorted(self._on_one_clock, _on_one_clock(videos, seconds))
        return np.maximum(ends - count, self._times.offsets[np.asarray(videos)]), ends

    def ages(self, rows: Sequence[int], second: int) -> np.ndarray:
        return second - self._times.values[rows].astype(np.int64)


def _on_one_clock(videos: ArrayLike, times: ArrayLike) -> np.ndarray:
    """Lay the videos end to end, so that one search serves them all."""
    return np.asarray(videos, np.int64) * (MAX_SECONDS + 1) + np.asarray(times).astype(np.int64)
