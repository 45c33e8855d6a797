"""This module decodes a video's sound into the samples that a speech recognizer takes."""

from collections.abc import Generator, Iterator
from pathlib import Path

import av
import numpy as np

from kibitz.media.recording import Recording

SAMPLE_RATE = 16_000
_MAX_DRIFT = SAMPLE_RATE // 5  # the samples by which the sound may stray from its timestamps


def sound_seconds(video: Path, language: str | None = None) -> int:
    """Return the number of seconds that the sound touches, which is 0 if there is none."""
    with Recording(video, language) as recording:
        return recording.seconds(recording.sound) if recording.sound else 0


def read_sound(
    video: Path, size: int, language: str | None = None
) -> Generator[np.ndarray, None, None]:
    """Yield float32 mono sound from the video's start, `size` samples at a time, then the rest."""
    pieces, held = [], 0
    for piece in _samples(video, language):
        pieces.append(piece)
        held += len(piece)
        while held >= size:
            samples = np.concatenate(pieces)
            yield samples[:size]
            pieces, held = [samples[size:]], held - size
    if held:
        yield np.concatenate(pieces)


def _samples(video: Path, language: str | None) -> Iterator[np.ndarray]:
    """Yield short runs of samples. Silence fills a gap, so that later sound keeps its time."""
    position, kind = 0, None
    with Recording(video, language) as recording:
        for time, frame in recording.frames(recording.sound) if recording.sound else ():
            due = round(time * SAMPLE_RATE)
            if due < position - _MAX_DRIFT:
                continue
            while due > position + _MAX_DRIFT:
                silence = np.zeros(min(due - position, SAMPLE_RATE), np.float32)
                position += len(silence)
                yield silence
            # A broadcast may change between stereo and surround sound as it goes.
            if kind != (kind := (frame.format.name, frame.layout.name, frame.sample_rate)):
                resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
            frame.pts = None  # so that the resampler does not act on a gap too
            for resampled in resampler.resample(frame):
                position += resampled.samples
                yield resampled.to_ndarray()[0]
