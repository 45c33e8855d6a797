"""A model of live video comments."""

import logging
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.corpus.examples import Example
from kibitz.errors import KibitzError
from kibitz.formats import Comment, clean_text, read_comments
from kibitz.inference.writer import Options, Suggestion, Writer
from kibitz.vision import load_encoder, video_features

logger = logging.getLogger(__name__)

_MOMENTS_AT_ONCE = 128
_SILENCE = 60  # seconds after a comment for which, with no video, there is something to go on


class Commenter(Writer):
    def suggest(
        self,
        context: Sequence[str] = (),
        frames: np.ndarray | None = None,
        *,
        n: int = 5,
        **options: Any,
    ) -> list[Suggestion]:
        """Comments for one moment, after the comments `context`, oldest first.

        `frames` is the end of what `frame_features` gives; `options` are the fields of `Options`.
        """
        if frames is not None:
            frames = self._usable(np.asarray(frames))
            frames = self.task.window.clip(frames, len(frames))
        earlier = [context] if isinstance(context, str) else context
        example = Example(self._context(earlier), frames)
        return self._write(self._generator(Options(n=n, **options)), [example])[0]

    def comment(
        self,
        comments: str | Path | Iterable[Comment] | None = None,
        video: str | Path | None = None,
        *,
        every: int = 2,
        frame_encoder: str | None = None,
        **options: Any,
    ) -> list[Comment]:
        """A track with a moment every `every` seconds, from a video, its comments so far, or both.

        A moment's context is the viewers' comments before it or, if none are given, the model's
        own. `options` are the fields of `Options`.
        """
        if every < 1:
            raise KibitzError(f"--every must be at least 1 second, not {every}")
        generator = self._generator(Options(**options))
        viewers = _timeline(comments)
        if video is None and not viewers:
            raise KibitzError("there is nothing to comment on: give a video, comments, or both")
        features = self.frame_features(video, frame_encoder) if video else np.empty((0, 0))
        seconds = list(range(0, len(features), every)) if video else _lively_seconds(viewers, every)

        track: list[Comment] = []
        heard, stride = (viewers, _MOMENTS_AT_ONCE) if viewers else (track, 1)
        for start in range(0, len(seconds), stride):
            moments = [self._moment(heard, features, s) for s in seconds[start : start + stride]]
            for moment, suggestions in zip(moments, self._write(generator, moments), strict=True):
                for turn, each in enumerate(suggestions):
                    time = round(moment.second + turn / len(suggestions), 3)
                    track.append(Comment(time, each.text, each.sentiment, generated=True))
        return track

    def frame_features(self, video: str | Path, frame_encoder: str | None = None) -> np.ndarray:
        """[seconds, features], by the model's encoder, or by `frame_encoder` if that has moved."""
        if not self.task.window.frames:
            logger.warning("This model was trained without frames: only the video's length counts.")
            return video_features(Path(video), load_encoder("pixels"))
        encoder = load_encoder(frame_encoder or self.task.profile.frame_encoder)
        return self._usable(video_features(Path(video), encoder))

    def _usable(self, features: np.ndarray) -> np.ndarray:
        expected = self.task.profile.frame_dim
        if self.task.window.frames and features.shape[1:] != (expected,):
            raise KibitzError(
                f"the model takes {expected} features a frame, from "
                f"{self.task.profile.frame_encoder}, but these have shape {features.shape}"
            )
        return features

    def _moment(self, heard: list[Comment], features: np.ndarray, second: int) -> Example:
        window = self.task.window
        end = bisect_left(heard, float(second), key=lambda comment: comment.time)
        earlier = [comment.text for comment in heard[max(0, end - window.comments) : end]]
        return Example(self._context(earlier), window.clip(features, second), second)

    def _context(self, texts: Sequence[str]) -> np.ndarray:
        encode = self.task.profile.vocabulary.encode
        return self.task.window.context([encode(t) for t in map(clean_text, texts) if t])


def _timeline(comments: str | Path | Iterable[Comment] | None) -> list[Comment]:
    if isinstance(comments, str | Path):
        file = read_comments(Path(comments))
        for reason, count in file.skipped.items():
            logger.warning("%s: skipped %d (%s)", comments, count, reason)
        comments = file.comments
    timeline = sorted(comments or (), key=lambda comment: comment.time)
    if len({comment.video for comment in timeline}) > 1:
        raise KibitzError("the comments name several videos, and a track is for one")
    return timeline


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
