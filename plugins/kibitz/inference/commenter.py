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

from kibitz.core.stock import stepping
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
_SILENCE = 60  # seconds after a comment for which, with no video, there is something to go on


@dataclass(frozen=True)
class Forecast:
    """What a model expects of a moment's comments. It has None for what it cannot tell."""

    sentiments: tuple[float, ...] | None  # each class's probability, from the most negative
    density: float | None  # comments a minute


class Commenter(Writer):
    def suggest(
        self,
        context: Sequence[str] = (),
        frames: np.ndarray | None = None,
        *,
        n: int = 5,
        **options: Any,
    ) -> list[Suggestion]:
        """Comments for one moment; the arguments are those of `prompt`."""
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
        """A score for each candidate, higher for a better fit; `ranking` is as in `Ranking`."""
        return self._rank(self.prompt(context, frames, ages=ages).example, candidates, **ranking)

    def comment(
        self,
        comments: str | Path | Iterable[Comment] | None = None,
        video: str | Path | None = None,
        *,
        frame_encoder: str | None = None,
        **options: Any,
    ) -> list[Comment]:
        """A track, from a video, its comments so far, or both; `options` are those of `Track`."""
        track, viewers = Track(self, **options), _timeline(comments)
        if video is None and not viewers:
            raise KibitzError("there is nothing to comment on: give a video, comments, or both")
        features = self.frame_features(video, frame_encoder) if video else None
        if features is None:
            seconds: Sequence[int] = _lively_seconds(viewers, track.every)
        else:
            seconds = range(0, len(features), track.every)
        for comment in viewers:
            track.hear(comment)

        written: list[Comment] = []
        stride = 1 if track.hears_itself else _MOMENTS_AT_ONCE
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
        """The moment after the comments `context`, oldest first, and `ages` seconds old.

        `frames` is the end of what `frame_features` gives; `options` are the fields of `Options`.
        """
        window, texts = self.task.window, [context] if isinstance(context, str) else context
        if ages is not None and not (len(ages) == len(texts) and all(0 <= a < 1e9 for a in ages)):
            raise KibitzError("ages must give the seconds since each comment of the context")
        cleaned = list(map(clean_text, texts))
        kept = [at for at, text in enumerate(cleaned) if text]
        kept = kept[max(0, len(kept) - window.comments) :]
        earlier = [self.task.profile.vocabulary.encode(cleaned[at]) for at in kept]
        example = Example(
            window.context(earlier),
            None if frames is None else window.clip(self._usable(np.asarray(frames)), len(frames)),
            second,
            ages=None if ages is None else window.ages(earlier, np.ceil(ages)[kept]),
        )
        return Prompt(example, [text for text in cleaned if text], Options(**options))

    @torch.no_grad()
    def forecast(self, prompts: Sequence[Prompt]) -> list[Forecast]:
        model, unknown = stepping(self.model), [None] * len(prompts)
        if not (prompts and model.takes_sentiment):
            return [Forecast(None, None)] * len(prompts)
        examples = [prompt.example for prompt in prompts]
        encoded = model.encode(batch_in_order(examples, self.task.dimensions, self.device))
        shares, pace = model.predict_sentiment(encoded).softmax(-1), model.predict_pace(encoded)
        densities = unknown if pace is None else (pace.exp() * 60 / PACE_SECONDS).tolist()
        return list(map(Forecast, map(tuple, shares.tolist()), densities))

    def frame_features(self, video: str | Path, frame_encoder: str | None = None) -> np.ndarray:
        """[seconds, features], by the model's encoder, or by `frame_encoder` if that has moved."""
        if not self.task.window.frames:
            logger.warning("This model was trained without frames: only the video's length counts.")
            return video_features(Path(video), load_encoder("pixels"))
        encoder = load_encoder(self.task.profile.encoder_name(frame_encoder))
        return self._usable(video_features(Path(video), encoder))

    def _usable(self, features: np.ndarray) -> np.ndarray:
        expected = self.task.profile.frame_dim
        if self.task.window.frames and features.shape[1:] != (expected,):
            raise KibitzError(
                f"the model takes {expected} features a frame, not the shape {features.shape}"
            )
        return features


def _timeline(comments: str | Path | Iterable[Comment] | None) -> list[Comment]:
    if isinstance(comments, str | Path):
        comments = viewers_comments(Path(comments))
    timeline = sorted(comments or (), key=lambda comment: comment.time)
    if len({comment.video for comment in timeline}) > 1:
        raise KibitzError("the comments name several videos, and a track is for one")
    return timeline


def viewers_comments(path: Path, **columns: str | None) -> list[Comment]:
    file = read_comments(path, **columns)
    for reason, count in file.skipped.items():
        logger.warning("%s: skipped %d (%s)", path, count, reason)
    return file.comments


def _lively_seconds(viewers: list[Comment], every: int) -> list[int]:
    """Up to the first moment after the last comment, less long silences.

    Real files have stray times days past the video's end, which must not stretch the track.
    """
    last = int(viewers[-1].time) + every
    seconds: set[int] = set()
    for second in {int(comment.time) for comment in viewers}:
        following = (second // every + 1) * every
        seconds.update(range(following, min(following + _SILENCE, last + 1), every))
    return sorted(seconds)


MAX_DENSITY = 6000
_UNPREDICTED_DENSITY = 30
_PREDICTED_DENSITIES = (2, 120)  # beyond, a screen is empty for long, or too full to read
_REMEMBERED = 50
_OWN_RUN = 8  # comments, after which a model that hears itself starts afresh
_OWN_TOP_P = 0.3  # from no context, greedy search finds only a few stock phrases
_TIME = attrgetter("time")


class Track:
    """At each moment, in order: `prompt`, the model's `write`, then `place`.

    Until it hears a viewer, the model's own comments are its context. It would copy them
    until one phrase filled the track, so it forgets them every so often, and samples its words.
    """

    def __init__(
        self,
        commenter: "Commenter",
        every: int = 2,
        density: float | None = None,
        n: int | None = None,
        **options: Any,
    ) -> None:
        """`density` is in comments a minute, and `n` in comments a moment. With neither, the
        model predicts each moment's density. `options` are the other fields of `Options`."""
        if every < 1:
            raise KibitzError(f"--every must be at least 1 second, not {every}")
        if density is not None and n is not None:
            raise KibitzError("--density and -n both say how many comments to write; give one")
        if density is not None and not 0 < density <= MAX_DENSITY:
            raise KibitzError(f"--density must be over 0 and at most {MAX_DENSITY}, not {density}")
        self.every, self.density, self._n = every, density, n
        self.options = Options(n=1 if n is None else n, **options)
        commenter.generator(replace(self.options, seed=None))  # refuses what the model cannot do
        self._commenter = commenter
        self._viewers: list[Comment] = []
        self._own: list[Comment] = []
        self._said: deque[str] = deque(maxlen=_REMEMBERED)
        self._owed = 0.5  # so that counts are rounded to the nearest

    @property
    def hears_itself(self) -> bool:
        return not self._viewers

    def hear(self, comment: Comment) -> None:
        insort(self._viewers, comment, key=_TIME)

    def prompt(self, second: int, frames: np.ndarray | None = None) -> Prompt | None:
        """None if the model stays silent at this moment. `frames` end with that of `second`."""
        heard = self._viewers or self._own
        end = bisect_left(heard, float(second), key=_TIME)
        start = max(0, end - max(self._commenter.task.window.comments, _REMEMBERED))
        earlier = heard[start:end]
        del heard[:start]  # a live stream has no end
        prompt = self._commenter.prompt(
            [comment.text for comment in earlier],
            frames,
            ages=[second - int(comment.time) for comment in earlier],
            second=second,
        )
        if not (count := self._n or self._count(prompt)):
            return None
        options = replace(self.options, n=count)
        if self.hears_itself and not (options.beam or options.top_p):
            options = replace(options, top_p=_OWN_TOP_P)
        return replace(prompt, options=options, said=self._said)

    def place(self, prompt: Prompt, suggestions: Sequence[Suggestion]) -> list[Comment]:
        """The comments, spread over the seconds until the next moment."""
        gap = self.every / max(len(suggestions), 1)
        placed = [
            Comment(round(prompt.example.second + turn * gap, 3), each.text, each.sentiment, True)
            for turn, each in enumerate(suggestions)
        ]
        if self.hears_itself:
            self._own = self._own + placed if len(self._own) < _OWN_RUN else []
        return placed

    def _count(self, prompt: Prompt) -> int:
        density = self.density
        if density is None:
            predicted = self._commenter.forecast([prompt])[0].density
            low, high = _PREDICTED_DENSITIES
            density = _UNPREDICTED_DENSITY if predicted is None else min(max(predicted, low), high)
        if str(self.options.sentiment).strip().lower() == ALL:
            density /= len(self._commenter.sentiments)
        self._owed, count = math.modf(self._owed + density * self.every / 60)
        return min(int(count), MAX_LATENTS)
