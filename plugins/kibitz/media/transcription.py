"""This module transcribes a video a minute at a time, and saves its progress after each."""

import json
import logging
import math
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from kibitz.media.cache import cache_key, fingerprint, store
from kibitz.media.sound import SAMPLE_RATE, read_sound, sound_seconds
from kibitz.media.subtitles import Line
from kibitz.media.voice import PAUSE, Clip, find_clips
from kibitz.media.whisper import Whisper, is_loop, load_whisper
from kibitz.outputs import cache_folder
from kibitz.progress import progress

logger = logging.getLogger(__name__)

_MINUTE = 60 * SAMPLE_RATE
_LEAD = SAMPLE_RATE // 2  # the samples that the detector hears again before a voice begins


@dataclass
class Transcript:
    """A Transcript holds the lines so far, and all that is needed to go on from there."""

    total_minutes: int
    minutes_done: int = 0
    carried: int = 0  # the samples at the end of those minutes that go with the next one
    language: str | None = None
    loops: int = 0
    lines: list[Line] = field(default_factory=list)


def transcribe(video: Path, model: str, language: str | None = None) -> list[Line]:
    """Return what a Whisper hears in a video. Work that an earlier run did is not done again."""
    weights = tuple(map(fingerprint, sorted(Path(model).glob("*.safetensors"))))  # in a folder
    entry = cache_folder("transcripts") / f"{cache_key(video, model, weights, language)}.json"
    transcript = _load(entry) or Transcript(math.ceil(sound_seconds(video, language) / 60))
    if minutes := range(transcript.minutes_done, transcript.total_minutes):
        whisper = load_whisper(model, weights)
        previous = nothing = np.zeros(0, np.float32)
        if minutes.start:
            logger.info("%s: going on from minute %s of an earlier run", video, minutes.start)
        with closing(read_sound(video, _MINUTE, language)) as sound:
            for _ in range(minutes.start):
                previous = next(sound, nothing)
            for _ in progress(minutes, "Transcribing"):
                carried = previous[len(previous) - transcript.carried :]
                previous = next(sound, nothing)
                _add_minute(transcript, carried, previous, whisper)
                store(entry, json.dumps(asdict(transcript)).encode())
    if transcript.loops:
        logger.warning("%s: lines skipped as Whisper repeating itself: %s", video, transcript.loops)
    return transcript.lines


def _load(entry: Path) -> Transcript | None:
    with suppress(OSError, ValueError, TypeError):  # the entry is missing or damaged
        saved = json.loads(entry.read_bytes())
        return Transcript(**saved | {"lines": [Line(**line) for line in saved["lines"]]})
    return None


def _add_minute(
    transcript: Transcript, carried: np.ndarray, minute: np.ndarray, whisper: Whisper
) -> None:
    """Transcribe one more minute. A voice that runs into its end waits for the next minute."""
    samples = np.concatenate([carried, minute])
    offset = transcript.minutes_done * _MINUTE - len(carried)
    clips = find_clips(samples)
    transcript.minutes_done += 1
    transcript.carried = 0
    if transcript.minutes_done < transcript.total_minutes and len(minute) == _MINUTE:
        is_unfinished = clips and len(samples) - clips[-1].end < PAUSE
        waits_from = clips.pop().start if is_unfinished else len(samples)
        transcript.carried = len(samples) - max(waits_from - _LEAD, clips[-1].end if clips else 0)
    for clip in clips:
        rest: Clip | None = clip
        while rest:
            sound = samples[rest.start : rest.end]
            lines, transcript.language = whisper.hear(sound, transcript.language)
            for line in lines:
                if is_loop(line.text):
                    transcript.loops += 1
                elif placed := rest.place(line, offset):
                    transcript.lines.append(placed)
            # Whisper may stop before a long clip's last sentence, and expects to be asked again.
            rest = rest.after(lines[-1].end) if lines and lines[-1].end else None
