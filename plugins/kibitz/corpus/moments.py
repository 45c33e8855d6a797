"""Moments: what is known at the start of one second of a video."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, open_array
from kibitz.corpus.examples import PACE_SECONDS, Example, split_rows
from kibitz.text.vocabulary import EOS

TASK = "video_commenting"


@dataclass(frozen=True)
class Window:
    """How much of the past a model sees. Training and inference both cut moments here."""

    comments: int
    frames: int
    comment_tokens: int
    context_tokens: int
    separator: int

    def context(self, earlier: Sequence[Sequence[int] | np.ndarray]) -> np.ndarray:
        """The latest comments, oldest first, between separators."""
        tokens: list[int] = []
        for comment in earlier[max(0, len(earlier) - self.comments) :]:
            tokens += [*comment[: self.comment_tokens], self.separator]
        return np.array([*tokens[:-1], EOS][-self.context_tokens :])

    def ages(self, earlier: Sequence[Sized], ages: Sequence[int] | np.ndarray) -> np.ndarray:
        """For each token of `context(earlier)`, the age of its comment."""
        start = max(0, len(earlier) - self.comments)
        lengths = [min(len(comment), self.comment_tokens) + 1 for comment in earlier[start:]]
        if not lengths:
            return np.zeros(1, np.int64)
        return np.repeat(np.asarray(ages[start:], np.int64), lengths)[-self.context_tokens :]

    def clip(self, features: np.ndarray, second: int) -> np.ndarray:
        """The frames up to `second`; past the video's end, its last ones."""
        end = min(second + 1, len(features))
        return features[max(0, end - self.frames) : end]


class Moments:
    """One split of a prepared folder, as examples.

    There is one for each comment, or one for each moment, with its first comment as the reference.
    """

    def __init__(
        self, folder: Path, split: str, window: Window, every_comment: bool = True
    ) -> None:
        self._window = window
        self._tokens = Ragged.open(folder, "comments.tokens")
        self._times = Ragged.open(folder, "times")
        self._frames = Ragged.open(folder, "frames")
        self._labels = open_array(folder, "labels")

        rows = split_rows(folder, split)

        # A context ends at the first comment of the example's own second.
        opens_second = np.diff(np.floor(self._times.values), prepend=-1) != 0
        opens_second[self._times.offsets[:-1]] = True
        openers = np.flatnonzero(opens_second)
        ends = openers[np.searchsorted(openers, rows, side="right") - 1]
        if not every_comment:
            ends, firsts = np.unique(ends, return_index=True)
            rows = rows[firsts]
        self._rows, self._ends = rows, ends
        self._videos = np.searchsorted(self._times.offsets, rows, side="right") - 1
        self._starts = np.maximum(ends - window.comments, self._times.offsets[self._videos])

        lengths = np.minimum(self._tokens.lengths(), window.comment_tokens) + 1
        before = np.concatenate([[0], np.cumsum(lengths)])
        self.context_sizes = np.clip(before[ends] - before[self._starts], 1, window.context_tokens)
        self.comment_sizes = lengths[rows]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Example:
        row, video = self._rows[index], int(self._videos[index])
        second = int(self._times.values[row])
        start, end = self._starts[index], self._ends[index]
        earlier = [self._tokens[i] for i in range(start, end)]
        ages = second - self._times.values[start:end].astype(np.int64)
        after = np.searchsorted(self._times[video], [second + 1, second + 1 + PACE_SECONDS])
        return Example(
            context=self._window.context(earlier),
            ages=self._window.ages(earlier, ages),
            frames=self._window.clip(self._frames[video], second),
            second=second,
            group=video,
            comment=np.append(self._tokens[row][: self._window.comment_tokens], EOS),
            sentiment=int(self._labels[row]),
            following=int(after[1] - after[0]),
        )
