"""A model of live video comments."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from kibitz.corpus.examples import PACE_SECONDS, Example
from kibitz.errors import KibitzError
from kibitz.formats import Comment, clean_text, read_comments
from kibitz.inference.suggestion import Options, Prompt, Suggestion
from kibitz.inference.track import Track
from kibitz.inference.writer import Writer
from kibitz.models.stock import stepping
from kibitz.tasks.dataset import batch_in_order
from kibitz.vision import load_encoder, video_features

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
