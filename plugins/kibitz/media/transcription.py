"""This module transcribes a video with Whisper a minute at a time, and saves its progress."""

import json
import logging
import math
import zlib
from collections.abc import Hashable
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np

from kibitz.errors import KibitzError, import_extra
from kibitz.formats import clean_text
from kibitz.hub import fetch_weights
from kibitz.media.cache import cache_key, fingerprint, store
from kibitz.media.sound import PAUSE, SAMPLE_RATE, Clip, find_clips, read_sound, sound_seconds
from kibitz.media.subtitles import Line
from kibitz.outputs import cache_folder
from kibitz.progress import progress

logger = logging.getLogger(__name__)

SIZES = ("tiny", "base", "small", "medium", "large", "large-v2", "large-v3", "large-v3-turbo")
_ENGLISH_SIZES = ("tiny.en", "base.en", "small.en", "medium.en")
_SECONDS_A_TIMESTAMP = 0.02
_MAX_TOKENS, _MAX_TOKENS_A_SECOND = 440, 25
_MIN_SECONDS_FOR_LANGUAGE = 4  # a shorter clip is often taken for another language
_LOOP_COMPRESSION = 2.4  # Whisper's authors take text that compresses better than this for a loop
_MINUTE = 60 * SAMPLE_RATE
_LEAD = SAMPLE_RATE // 2  # the samples that the detector hears again before a voice begins


def whisper_name(recognizer: str) -> str:
    """Return the hub name or folder of the model that `whisper:SIZE` stands for."""
    kind, _, name = recognizer.strip().partition(":")
    if kind.lower() == "whisper":
        if name.lower() in (*SIZES, *_ENGLISH_SIZES):
            # On the hub, `large` is version 1. Whisper's own program takes it for the latest.
            return "openai/whisper-" + {"large": "large-v3"}.get(name.lower(), name.lower())
        if name and (folder := Path(name).expanduser()).is_dir():
            return str(folder.resolve())
        if "/" in name:
            return name
    raise KibitzError(
        f"{recognizer!r} is not a speech recognizer; write whisper:SIZE, where SIZE is "
        f"{', '.join(SIZES)}, a hub name or a folder"
    )


class Whisper:
    """A Whisper writes down what is said in a clip. It invents text if nobody speaks in it."""

    def __init__(self, name: str) -> None:
        import torch

        transformers = import_extra("transformers", "speech")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        fetch_weights(name)
        try:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            if config.model_type != "whisper":
                raise KibitzError(f"speech model {name} is a {config.model_type}, not a Whisper")
            model = transformers.WhisperForConditionalGeneration.from_pretrained(
                name, use_safetensors=True, dtype=torch.float32
            )
            if not hasattr(model.generation_config, "no_timestamps_token_id"):
                raise KibitzError(
                    f"speech model {name} has no generation_config.json that names its timestamps; "
                    "copy that file from the Whisper that it was made from"
                )
            self._processor = transformers.WhisperProcessor.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise KibitzError(
                f"speech model {name} is not a Whisper with safetensors weights in a folder or on "
                f"a hub that can be reached: {str(error).splitlines()[0]}"
            ) from error
        self._model = model.eval().to("cuda" if torch.cuda.is_available() else "cpu")

    def hear(self, clip: np.ndarray, language: str | None) -> tuple[list[Line], str | None]:
        """Return a clip's lines, timed from its start, and the language to expect next.

        `language` is the one to expect now. It is used if the clip is too short to tell its own.
        """
        import torch

        model, seconds = self._model, len(clip) / SAMPLE_RATE
        inputs = self._processor(clip, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        is_long = seconds >= _MIN_SECONDS_FOR_LANGUAGE
        with torch.inference_mode():
            encoded = model.get_encoder()(inputs.input_features.to(model.device))
            spoken = language
            is_multilingual = getattr(model.generation_config, "is_multilingual", False)
            if is_multilingual and (is_long or not language):
                detected = model.detect_language(encoder_outputs=encoded).item()
                spoken = self._processor.tokenizer.convert_ids_to_tokens(detected)
            output = model.generate(
                encoder_outputs=encoded,
                language=spoken,
                task=spoken and "transcribe",
                max_new_tokens=min(_MAX_TOKENS, int((seconds + 1) * _MAX_TOKENS_A_SECOND)),
                return_timestamps=True,
                return_dict_in_generate=True,
                force_unique_generate_call=True,  # or it would go on to listen to the padding
            )
        return self._lines(output.sequences[0].tolist(), seconds), spoken if is_long else language

    def _lines(self, tokens: list[int], seconds: float) -> list[Line]:
        """Split tokens into lines. Each line's text stands between two timestamp tokens."""
        zero = self._model.generation_config.no_timestamps_token_id + 1
        lines: list[Line] = []
        tokenizer, time, text = self._processor.tokenizer, 0.0, ""
        for is_timestamp, run in groupby(tokens, lambda token: token >= zero):
            if is_timestamp:
                times = [(token - zero) * _SECONDS_A_TIMESTAMP for token in run]
                lines.append(Line(time, text, times[0]))
                time, text = times[-1], ""
            else:
                text = clean_text(tokenizer.decode(list(run), skip_special_tokens=True))
        lines.append(Line(time, text, seconds))
        return [line for line in lines if any(map(str.isalnum, line.text))]


@lru_cache(maxsize=1)  # `prepare` listens to many videos with one model
def load_whisper(name: str, revision: Hashable) -> Whisper:
    """Load a model, or return the last one if its name and `revision` are the same."""
    return Whisper(name)


def is_loop(text: str) -> bool:
    """Return whether a text says one thing over and over, as Whisper does when it is lost."""
    return len(text.encode()) > _LOOP_COMPRESSION * len(zlib.compress(text.encode()))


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
