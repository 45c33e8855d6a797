"""This module writes live comments: for one moment, or as a track for a whole video."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kibitz.core.collation import batch_in_order
from kibitz.core.stock import as_comment_model
from kibitz.corpus.examples import PACE_SECONDS, UNKNOWN_AGE, Example
from kibitz.corpus.summary import late_comment_warnings
from kibitz.decoding.options import Options
from kibitz.errors import KibitzError
from kibitz.formats import Comment, clean_text, read_comments
from kibitz.inference.suggestion import Prompt, Suggestion
from kibitz.inference.track import Track
from kibitz.inference.writer import Writer
from kibitz.media import load_encoder, video_features, video_seconds
from kibitz.media.speech import Line, NoSpeech, read_subtitles, video_speech
from kibitz.progress import Progress

logger = logging.getLogger(__name__)

_MOMENTS_AT_ONCE = 64
_MAX_SILENCE = 60  # with no video, a track pauses so many seconds after a viewer's comment
_MAX_PAUSE = 180  # or so many after a line of speech, since a song may have no subtitles
NO_SPEECH = "This model was trained without speech, so it does not read what is said."
NO_COMMENTS = "This model was trained with --context-comments 0, so it does not read comments."
NO_FRAMES = "This model was trained without frames, so it does not look at the picture."
_ONLY_LENGTH = "This model was trained without frames: only the video's length counts."


@dataclass(frozen=True)
class Forecast:
    """A Forecast holds what a model predicts for a moment. A field that it cannot fill is None."""

    sentiments: tuple[float, ...] | None  # each class's probability, from the most negative
    density: float | None  # comments a minute


class Commenter(Writer):
    """A Commenter writes and ranks live video comments. `kibitz.load` returns one."""

    @property
    def reads_speech(self) -> bool:
        return self.task.dimensions.speech

    def suggest(
        self,
        context: Sequence[str] = (),
        frames: np.ndarray | None = None,
        *,
        n: int = 5,
        **options: Any,
    ) -> list[Suggestion]:
        """Write `n` comments for one moment. The arguments are those of `prompt`."""
        self._warn_if_unread(context)
        return self.write([self.prompt(context, frames, n=n, **options)])[0]

    def rank(
        self,
        context: Sequence[str],
        candidates: Sequence[str],
        frames: np.ndarray | None = None,
        *,
        ages: Sequence[float] | None = None,
        speech: Sequence[str] = (),
        speech_ages: Sequence[float] | None = None,
        **ranking: Any,
    ) -> list[float]:
        """Score each candidate; higher fits better. `ranking` takes the fields of `Ranking`."""
        self._warn_if_unread(context)
        prompt = self.prompt(context, frames, ages=ages, speech=speech, speech_ages=speech_ages)
        return self._rank(prompt, candidates, **ranking)

    def comment(
        self,
        comments: str | Path | Iterable[Comment] | None = None,
        video: str | Path | None = None,
        *,
        frame_encoder: str | None = None,
        subtitles: str | Path | Iterable[Line] | None = None,
        speech: str | None = None,
        progress: Progress = iter,
        **options: Any,
    ) -> list[Comment]:
        """Write a track from any of a video, its subtitles, and its comments so far.

        With no `subtitles`, the video's own are read, or else the recognizer that `speech` names
        listens to it, such as "whisper:base". `options` go to `Track`.
        """
        track, viewers = Track(self, **options), _sorted_comments(comments)
        lines = self._lines(video, subtitles, speech, bool(viewers or self.task.window.frames))
        if video is None and not viewers and not lines:
            raise KibitzError("there is nothing to comment on: give a video, subtitles or comments")
        self._warn_if_unread(viewers)
        self.warn_if_unknown([each.text for each in viewers], "the comments")
        self.warn_if_unknown([each.text for each in lines if self.reads_speech], "the speech")
        features = None
        if video is None:
            seconds: Sequence[int] = _active_seconds(viewers, lines, track.every)
        else:
            if self.task.window.frames:
                features = self.frame_features(video, frame_encoder)
            else:
                self._warn_once(NO_FRAMES if lines and self.reads_speech else _ONLY_LENGTH)
            length = video_seconds(Path(video)) if features is None else len(features)
            seconds, times = range(0, length, track.every), [each.time for each in viewers]
            for warning in late_comment_warnings({str(video): (times, length)} if times else {}):
                logger.warning(warning)
        for comment in viewers:
            track.add_viewer_comment(comment)
        for line in lines:
            track.add_speech(line)

        written: list[Comment] = []
        stride = 1 if track.uses_own_context else _MOMENTS_AT_ONCE
        for start in progress(range(0, len(seconds), stride)):
            moments = (
                track.prompt(second, None if features is None else features[: second + 1])
                for second in seconds[start : start + stride]
            )
            prompts = [prompt for prompt in moments if prompt]
            for prompt, suggestions in zip(prompts, self.write(prompts), strict=True):
                written += track.place(prompt, suggestions)
        return written

    def prompt(
        self,
        context: Sequence[str] = (),
        frames: np.ndarray | None = None,
        *,
        ages: Sequence[float] | None = None,
        second: int = 0,
        speech: Sequence[str] = (),
        speech_ages: Sequence[float] | None = None,
        **options: Any,
    ) -> Prompt:
        """Build the input for the moment that follows the comments in `context`, oldest first.

        `ages` gives the seconds since each comment. `frames` are rows of `frame_features`, ending
        with this moment's. `speech` holds the lines that have begun, oldest first, and
        `speech_ages` the seconds since each began. `options` are the fields of `Options`.
        """
        window, encode = self.task.window, self.task.profile.vocabulary.encode
        texts, whole_ages = _cleaned(context, ages, "ages", "comment of the context")
        lines, line_ages = _cleaned(speech, speech_ages, "speech_ages", "line of speech")
        for warning in self.ignored_inputs(bool(lines), frames is not None):
            self._warn_once(warning)
        if self.reads_speech and not texts:
            whole_ages = []  # as in training, where an empty context has a known age
        start = max(0, len(texts) - window.comments)
        earlier = list(map(encode, texts[start:]))
        if frames is not None:
            frames = window.clip(self._check_features(np.asarray(frames)), len(frames))
        token_ages = None if whole_ages is None else window.ages(earlier, whole_ages[start:])
        example = Example(window.context(earlier), frames, second, ages=token_ages)
        prompt = Prompt(example, texts, Options(**options), ages=whole_ages)
        if not self.reads_speech:
            return prompt
        latest = slice(-window.speech_lines, None)
        read_ages = (line_ages or [UNKNOWN_AGE] * len(lines))[latest]
        example = example.with_speech(*window.speech(list(map(encode, lines[latest])), read_ages))
        return replace(prompt, example=example, speech_texts=lines, speech_ages=line_ages)

    def ignored_inputs(
        self, speech: bool = False, frames: bool = False, comments: bool = False
    ) -> list[str]:
        """Return a warning for each of the given inputs that the model was not trained on."""
        warnings = [NO_SPEECH] * (speech and not self.reads_speech)
        warnings += [NO_FRAMES] * (frames and not self.task.window.frames)
        reads_comments = self.task.window.comments or self.learned_reranker
        return warnings + [NO_COMMENTS] * (comments and not reads_comments)

    @torch.no_grad()
    def forecast(self, prompts: Sequence[Prompt]) -> list[Forecast]:
        """Predict the sentiment and the density of the viewers' comments at each moment."""
        model, unknown = as_comment_model(self.model), [None] * len(prompts)
        if not (prompts and model.takes_sentiment):
            return [Forecast(None, None)] * len(prompts)
        examples = [prompt.example for prompt in prompts]
        encoded = model.encode(batch_in_order(examples, self.task.dimensions, self.device))
        probabilities = model.predict_sentiment(encoded).softmax(-1)
        pace = model.predict_pace(encoded)  # the log of the comments in `PACE_SECONDS`
        densities = unknown if pace is None else (pace.exp() * 60 / PACE_SECONDS).tolist()
        return list(map(Forecast, map(tuple, probabilities.tolist()), densities))

    def frame_features(self, video: str | Path, frame_encoder: str | None = None) -> np.ndarray:
        """Encode a video as [seconds, features]. Give `frame_encoder` if the encoder has moved."""
        if not self.task.window.frames:
            logger.warning(_ONLY_LENGTH)
            return video_features(Path(video), load_encoder("pixels"))
        encoder = self.task.profile.load_encoder(frame_encoder)
        return self._check_features(video_features(Path(video), encoder))

    def _lines(
        self,
        video: str | Path | None,
        subtitles: str | Path | Iterable[Line] | None,
        recognizer: str | None,
        has_other_input: bool,
    ) -> list[Line]:
        """Return what is said. For a model that reads no speech, it only sets a track's length."""
        if recognizer and video is None:
            raise KibitzError("--speech listens to a video, so it needs --video FILE")
        if (subtitles is not None or recognizer) and not self.reads_speech:
            logger.warning(NO_SPEECH)
        elif subtitles is not None and recognizer:
            logger.warning("The subtitles are read, so --speech %s is not used.", recognizer)
        if isinstance(subtitles, str | Path):
            return read_subtitles(Path(subtitles))
        if subtitles is not None or video is None or not self.reads_speech:
            return sorted(subtitles or (), key=lambda line: line.time)
        try:
            return video_speech(Path(video), recognizer)
        except NoSpeech as error:
            if not has_other_input:
                raise
            logger.warning("Commenting without speech: %s", error)
            return []

    def _warn_if_unread(self, comments: Sequence[Any]) -> None:
        """`prompt` cannot do this, since a track also gives it the model's own comments."""
        for warning in self.ignored_inputs(comments=len(comments) > 0):
            self._warn_once(warning)

    @cached_property
    def _warn_once(self) -> Callable[[str], None]:
        return cache(logger.warning)

    def _check_features(self, features: np.ndarray) -> np.ndarray:
        expected = self.task.profile.frame_dim
        if self.task.window.frames and features.shape[1:] != (expected,):
            raise KibitzError(
                f"the model takes {expected} features a frame, not the shape {features.shape}"
            )
        return features


def _cleaned(
    texts: Sequence[str], ages: Sequence[float] | None, argument: str, noun: str
) -> tuple[list[str], list[int] | None]:
    """Return the texts that are not empty once cleaned, and their ages in whole seconds."""
    texts = [texts] if isinstance(texts, str) else texts
    if ages is not None and not (len(ages) == len(texts) and all(0 <= age < 1e9 for age in ages)):
        raise KibitzError(f"{argument} must give the seconds since each {noun}")
    kept = {at: text for at, text in enumerate(map(clean_text, texts)) if text}
    return list(kept.values()), None if ages is None else [math.ceil(ages[at]) for at in kept]


def _sorted_comments(comments: str | Path | Iterable[Comment] | None) -> list[Comment]:
    if isinstance(comments, str | Path):
        comments = read_viewer_comments(Path(comments))
    timeline = sorted(comments or (), key=lambda comment: comment.time)
    if len({comment.video for comment in timeline}) > 1:
        raise KibitzError("the comments name several videos, and a track is for one")
    return timeline


def read_viewer_comments(path: Path, *layout: str | None) -> list[Comment]:
    """Read a comment file, and warn of what was skipped. `layout` goes to `read_comments`."""
    file = read_comments(path, *layout)
    file.drop_generated()
    for reason, count in file.skipped.items():
        logger.warning("%s: skipped %d (%s)", path, count, reason)
    return file.comments


def _active_seconds(viewers: list[Comment], lines: list[Line], every: int) -> list[int]:
    """Return the moments up to the first one after the last input, skipping long silences.

    Real files have stray times days past the video's end, which must not stretch the track.
    """
    silences = {int(comment.time): _MAX_SILENCE for comment in viewers}
    if lines:
        silences |= dict.fromkeys([-1, *(int(line.time) for line in lines)], _MAX_PAUSE)
    last = max(silences) + every
    seconds: set[int] = set()
    for second, silence in silences.items():
        following = (second // every + 1) * every
        seconds.update(range(following, min(following + silence, last + 1), every))
    return sorted(seconds)
