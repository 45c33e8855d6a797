"""This module decodes sound and finds the voices in it, as Whisper must not hear music alone."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from kibitz.errors import import_extra
from kibitz.media.recording import Recording
from kibitz.media.subtitles import Line

SAMPLE_RATE = 16_000
_MAX_DRIFT = SAMPLE_RATE // 5  # the samples by which the sound may stray from its timestamps
PAUSE = 2 * SAMPLE_RATE  # a pause of so many samples ends a clip
_MAX_CLIP_SECONDS = 28  # Whisper hears 30 at a time
_MAX_TAIL = 0.6  # the seconds of the last line's voice that Whisper may count to the next
_MIN_REST = SAMPLE_RATE  # less voice than this after a line's end is still that line


def sound_seconds(video: Path, language: str | None = None) -> int:
    """Return the number of seconds that the sound touches, which is 0 if there is none."""
    with Recording(video, language) as recording:
        return recording.seconds(recording.sound) if recording.sound else 0


def read_sound(video: Path, size: int, language: str | None = None) -> Generator:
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


class Span(NamedTuple):
    """A Span is a run of samples in which a voice is heard."""

    start: int
    end: int


@dataclass
class Clip:
    """A Clip is a few spans of voice that lie close together, and are recognized together."""

    spans: list[Span]

    @property
    def start(self) -> int:
        return self.spans[0].start

    @property
    def end(self) -> int:
        return self.spans[-1].end

    def after(self, seconds: float) -> "Clip | None":
        """Return the voice that is left after so many seconds, without a last line's tail."""
        cut = self.start + round(seconds * SAMPLE_RATE)
        spans = [
            Span(max(start, cut), end)
            for start, end in self.spans
            if start >= cut or end - cut >= _MIN_REST
        ]
        return Clip(spans) if spans else None

    def place(self, line: Line, offset: int) -> Line | None:
        """Fit a line, timed from this clip's start, to the voice. One with no voice is invented.

        Whisper tends to start a line where the last one ended, before the pause between them.
        `offset` is the place in the video, in samples, of the sound that holds this clip.
        """
        origin = (offset + self.start) / SAMPLE_RATE
        begins, ends = origin + line.time, origin + (line.end or line.time)
        voiced = [
            (max(begins, (offset + start) / SAMPLE_RATE), min(ends, (offset + end) / SAMPLE_RATE))
            for start, end in self.spans
        ]
        voiced = [(start, end) for start, end in voiced if start < end]
        if len(voiced) > 1 and voiced[0][0] == begins > origin:
            is_last_lines_tail = voiced[0][1] - begins < _MAX_TAIL
            voiced = voiced[1:] if is_last_lines_tail else voiced
        return Line(round(voiced[0][0], 3), line.text, round(voiced[-1][1], 3)) if voiced else None


def find_clips(samples: np.ndarray) -> list[Clip]:
    """Return the clips of a sound in which Silero VAD hears a voice, in order of time."""
    import torch

    silero, model = _load_detector()
    found = silero.get_speech_timestamps(
        torch.from_numpy(samples),
        model,
        sampling_rate=SAMPLE_RATE,
        max_speech_duration_s=_MAX_CLIP_SECONDS,
        min_silence_duration_ms=300,
        speech_pad_ms=150,
    )
    return group_spans([Span(each["start"], each["end"]) for each in found])


def group_spans(spans: Sequence[Span]) -> list[Clip]:
    clips: list[Clip] = []
    for span in spans:
        is_near = clips and span.start - clips[-1].end < PAUSE
        if is_near and span.end - clips[-1].start <= _MAX_CLIP_SECONDS * SAMPLE_RATE:
            clips[-1].spans.append(span)
        else:
            clips.append(Clip([span]))
    return clips


@cache
def _load_detector() -> tuple[Any, Any]:
    import torch

    threads = torch.get_num_threads()
    silero = import_extra("silero_vad", "speech")
    torch.set_num_threads(threads)  # the import sets it to 1 for the whole process
    return silero, silero.load_silero_vad()
