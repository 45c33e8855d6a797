"""This module writes live comments: for one moment, or as a track for a whole video."""

import logging
import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kibitz.core.stock import as_comment_model
from kibitz.corpus.examples import PACE_SECONDS, Example
from kibitz.decoding.generator import ALL, MAX_LATENTS
from kibitz.errors import KibitzError
from kibitz.formats import Comment, clean_text, read_comments
from kibitz.inference.suggestion import Options, Prompt, Suggestion
from kibitz.inference.writer import Writer
from kibitz.media import load_encoder, video_features
from kibitz.training.dataset import batch_in_order

logger = logging.getLogger(__name__)

_MOMENTS_AT_ONCE = 256
_MAX_SILENCE = 60  # with no video, a track pauses so many seconds after a viewer's comment
MAX_DENSITY = 6000  # every density is in comments a minute
_DEFAULT_DENSITY = 30  # for a model that cannot predict one
_DENSITY_RANGE = (2, 120)  # outside it, a screen is empty for long, or too full to read
_RECENT_COMMENTS = 50  # a track avoids repeating so many of its latest comments
_MAX_OWN_CONTEXT = 8  # a context of the model's own comments is cleared at this length
_OWN_CONTEXT_TOP_P = 0.3  # from no context, greedy search finds only a few stock phrases
_TIME = attrgetter("time")


@dataclass(frozen=True)
class Forecast:
    """A Forecast holds what a model predicts for a moment. A field that it cannot fill is None."""

    sentiments: tuple[float, ...] | None  # each class's probability, from the most negative
    density: float | None  # comments a minute


class Commenter(Writer):
    """A Commenter writes and ranks live video comments. `kibitz.load` returns one."""

    def suggest(
        self,
        context: Sequence[str] = (),
        frames: np.ndarray | None = None,
        *,
        n: int = 5,
        **options: Any,
    ) -> list[Suggestion]:
        """Write `n` comments for one moment. The arguments are those of `prompt`."""
        return self.write([self.prompt(context, frames, n=n, **options)])[0]

    def rank(
        self,
        context: Sequence[str],
        candidates: Sequence[str],
        frames: np.ndarray | None = None,
        *,
        ages: Sequence[float] | None = None,
        **ranking: Any,
    ) -> list[float]:
        """Score each candidate; higher fits better. `ranking` takes the fields of `Ranking`."""
        return self._rank(self.prompt(context, frames, ages=ages).example, candidates, **ranking)

    def comment(
        self,
        comments: str | Path | Iterable[Comment] | None = None,
        video: str | Path | None = None,
        *,
        frame_encoder: str | None = None,
        **options: Any,
    ) -> list[Comment]:
        """Write a track for a video, its comments so far, or both. `options` go to `Track`."""
        track, viewers = Track(self, **options), _sorted_comments(comments)
        if video is None and not viewers:
            raise KibitzError("there is nothing to comment on: give a video, comments, or both")
        features = self.frame_features(video, frame_encoder) if video else None
        if features is None:
            seconds: Sequence[int] = _active_seconds(viewers, track.every)
        else:
            seconds = range(0, len(features), track.every)
        for comment in viewers:
            track.add_viewer_comment(comment)

        written: list[Comment] = []
        stride = 1 if track.uses_own_context else _MOMENTS_AT_ONCE
        for start in range(0, len(seconds), stride):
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
        **options: Any,
    ) -> Prompt:
        """Build the input for the moment that follows the comments in `context`, oldest first.

        `ages` gives the seconds since each comment. `frames` are rows of `frame_features`, ending
        with this moment's. `options` are the fields of `Options`.
        """
        window, texts = self.task.window, [context] if isinstance(context, str) else context
        if ages is not None and not (len(ages) == len(texts) and all(0 <= a < 1e9 for a in ages)):
            raise KibitzError("ages must give the seconds since each comment of the context")
        cleaned = list(map(clean_text, texts))
        kept = [at for at, text in enumerate(cleaned) if text]
        kept = kept[max(0, len(kept) - window.comments) :]
        earlier = [self.task.profile.vocabulary.encode(cleaned[at]) for at in kept]
        if frames is not None:
            frames = window.clip(self._check_features(np.asarray(frames)), len(frames))
        token_ages = None if ages is None else window.ages(earlier, np.ceil(ages)[kept])
        example = Example(window.context(earlier), frames, second, ages=token_ages)
        return Prompt(example, [text for text in cleaned if text], Options(**options))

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
            logger.warning("This model was trained without frames: only the video's length counts.")
            return video_features(Path(video), load_encoder("pixels"))
        encoder = load_encoder(self.task.profile.encoder_name(frame_encoder))
        return self._check_features(video_features(Path(video), encoder))

    def _check_features(self, features: np.ndarray) -> np.ndarray:
        expected = self.task.profile.frame_dim
        if self.task.window.frames and features.shape[1:] != (expected,):
            raise KibitzError(
                f"the model takes {expected} features a frame, not the shape {features.shape}"
            )
        return features


def _sorted_comments(comments: str | Path | Iterable[Comment] | None) -> list[Comment]:
    if isinstance(comments, str | Path):
        comments = read_viewer_comments(Path(comments))
    timeline = sorted(comments or (), key=lambda comment: comment.time)
    if len({comment.video for comment in timeline}) > 1:
        raise KibitzError("the comments name several videos, and a track is for one")
    return timeline


def read_viewer_comments(path: Path, *columns: str | None) -> list[Comment]:
    """Read a comment file, and warn of what was skipped. `columns` go to `read_comments`."""
    file = read_comments(path, *columns)
    for reason, count in file.skipped.items():
        logger.warning("%s: skipped %d (%s)", path, count, reason)
    return file.comments


def _active_seconds(viewers: list[Comment], every: int) -> list[int]:
    """Return the moments up to the first one after the last comment, skipping long silences.

    Real files have stray times days past the video's end, which must not stretch the track.
    """
    last = int(viewers[-1].time) + every
    seconds: set[int] = set()
    for second in {int(comment.time) for comment in viewers}:
        following = (second // every + 1) * every
        seconds.update(range(following, min(following + _MAX_SILENCE, last + 1), every))
    return sorted(seconds)


class Track:
    """A Track schedules generated comments along a video or a live stream.

    At each moment, call `prompt`, then the model's `write`, then `place`. Until a viewer comments,
    the model's own comments are its context. The model would copy them until one phrase filled the
    track, so that context is cleared regularly, and the words are sampled.
    """

    def __init__(
        self,
        commenter: Commenter,
        every: int = 2,
        density: float | None = None,
        n: int | None = None,
        **options: Any,
    ) -> None:
        """Moments are `every` seconds apart. `density` is comments a minute, and `n` comments a
        moment; with neither, the model predicts the density. `options` go to `Options`."""
        if every < 1:
            raise KibitzError(f"--every must be at least 1 second, not {every}")
        if density is not None and n is not None:
            raise KibitzError("--density and -n both say how many comments to write; give one")
        if density is not None and not 0 < density <= MAX_DENSITY:
            raise KibitzError(f"--density must be over 0 and at most {MAX_DENSITY}, not {density}")
        self.every, self.density, self._n = every, density, n
        self.options = Options(n=1 if n is None else n, **options)
        commenter.check_options(self.options)
        self._commenter = commenter
        self._viewer_comments: list[Comment] = []
        self._own_context: list[Comment] = []
        self._recent_texts: deque[str] = deque(maxlen=_RECENT_COMMENTS)
        self._remainder = 0.5  # of a comment; starting at a half rounds counts to the nearest

    @property
    def uses_own_context(self) -> bool:
        return not self._viewer_comments

    def add_viewer_comment(self, comment: Comment) -> None:
        insort(self._viewer_comments, comment, key=_TIME)

    def prompt(self, second: int, frames: np.ndarray | None = None) -> Prompt | None:
        """Return the prompt for `second`, or None if no comment is due. `frames` end there."""
        history = self._viewer_comments or self._own_context
        end = bisect_left(history, float(second), key=_TIME)
        start = max(0, end - max(self._commenter.task.window.comments, _RECENT_COMMENTS))
        earlier = history[start:end]
        del history[:start]  # a live stream has no end, so its history must not keep growing
        prompt = self._commenter.prompt(
            [comment.text for comment in earlier],
            frames,
            ages=[second - int(comment.time) for comment in earlier],
            second=second,
        )
        if not (count := self._n or self._comments_due(prompt)):
            return None
        options = replace(self.options, n=count)
        if self.uses_own_context and not (options.beam or options.top_p):
            options = replace(options, top_p=_OWN_CONTEXT_TOP_P)
        return replace(prompt, options=options, recent_texts=self._recent_texts)

    def place(self, prompt: Prompt, suggestions: Sequence[Suggestion]) -> list[Comment]:
        """Return the suggestions as comments, spread evenly until the next moment."""
        gap = self.every / max(len(suggestions), 1)
        placed = [
            Comment(round(prompt.example.second + turn * gap, 3), each.text, each.sentiment, True)
            for turn, each in enumerate(suggestions)
        ]
        if self.uses_own_context:
            is_full = len(self._own_context) >= _MAX_OWN_CONTEXT
            self._own_context = [] if is_full else self._own_context + placed
        return placed

    def _comments_due(self, prompt: Prompt) -> int:
        density = self.density
        if density is None:
            predicted = self._commenter.forecast([prompt])[0].density
            low, high = _DENSITY_RANGE
            density = _DEFAULT_DENSITY if predicted is None else min(max(predicted, low), high)
        if str(self.options.sentiment).strip().lower() == ALL:
            density /= len(self._commenter.sentiments)
        self._remainder, count = math.modf(self._remainder + density * self.every / 60)
        return min(int(count), MAX_LATENTS)
