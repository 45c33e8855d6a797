"""This module builds examples from video comments. A moment is a whole-second timestamp."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, open_array
from kibitz.corpus.examples import PACE_SECONDS, Example, split_rows
from kibitz.corpus.speech import StoredSpeech, holds_speech
from kibitz.corpus.tokens import as_target, open_tokens
from kibitz.text import Vocabulary
from kibitz.text.vocabulary import EOS

TASK = "video_commenting"
COMMENT_TOKENS = 20  # the default of --max-comment-tokens


@dataclass(frozen=True)
class Window:
    """A Window limits how much of the past a model sees, in both training and inference."""

    comments: int
    frames: int
    comment_tokens: int
    context_tokens: int
    separator: int
    speech_lines: int = 0

    @property
    def line_tokens(self) -> int:
        """Return the length at which a line of speech is cut. People say more than they type."""
        return self.comment_tokens * 3 // 2

    def context(self, earlier: Sequence[Sequence[int] | np.ndarray]) -> np.ndarray:
        """Join the latest comments, oldest first, with separators between them and EOS last."""
        tokens: list[int] = []
        for comment in earlier[max(0, len(earlier) - self.comments) :]:
            tokens += [*comment[: self.comment_tokens], self.separator]
        return np.array([*tokens[:-1], EOS][-self.context_tokens :])

    def ages(self, earlier: Sequence[Sized], ages: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return, for each token of `context(earlier)`, the age of its comment."""
        start = max(0, len(earlier) - self.comments)
        lengths = [min(len(comment), self.comment_tokens) + 1 for comment in earlier[start:]]
        if not lengths:
            return np.zeros(1, np.int64)
        return np.repeat(np.asarray(ages[start:], np.int64), lengths)[-self.context_tokens :]

    def speech(
        self, lines: Sequence[Sequence[int] | np.ndarray], ages: Sequence[int] | np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Join the latest lines, each ending in a separator. Also return each token's age."""
        start = max(0, len(lines) - self.speech_lines)
        kept = [[*line[: self.line_tokens], self.separator] for line in lines[start:]]
        lengths = np.array(list(map(len, kept)), np.int64)
        tokens = np.fromiter(chain.from_iterable(kept), np.int64)
        return tokens, np.repeat(np.asarray(ages[start:], np.int64), lengths)

    def clip(self, features: np.ndarray, second: int) -> np.ndarray:
        """Return the latest frames up to `second`. Past the video's end, return its last ones."""
        end = min(second + 1, len(features))
        return features[max(0, end - self.frames) : end]


class Moments:
    """This dataset reads one split of a prepared folder of video comments.

    It has an example for each comment, or only for each moment's first if not `every_comment`.
    """

    def __init__(
        self,
        folder: Path,
        split: str,
        window: Window,
        every_comment: bool = True,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self._window = window
        self._tokens = open_tokens(folder, "comments", vocabulary)
        self._times = Ragged.open(folder, "times")
        self._frames = Ragged.open(folder, "frames")
        self._labels = open_array(folder, "labels")

        rows = split_rows(folder, split)

        # A context holds only comments from earlier seconds than the example's own.
        is_first_in_second = np.diff(np.floor(self._times.values), prepend=-1) != 0
        is_first_in_second[self._times.offsets[:-1]] = True
        first_rows = np.flatnonzero(is_first_in_second)
        ends = first_rows[np.searchsorted(first_rows, rows, side="right") - 1]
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

        has_speech = window.speech_lines and holds_speech(folder)
        self._speech = StoredSpeech(folder, vocabulary) if has_speech else None
        if self._speech:
            seconds = self._times.values[rows]
            self._lines = self._speech.latest(self._videos, seconds, window.speech_lines)
            lengths = np.minimum(self._speech.tokens.lengths(), window.line_tokens) + 1
            before = np.concatenate([[0], np.cumsum(lengths)])
            self.context_sizes += before[self._lines[1]] - before[self._lines[0]]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Example:
        row, video = self._rows[index], int(self._videos[index])
        second = int(self._times.values[row])
        start, end = self._starts[index], self._ends[index]
        earlier = self._tokens.lists(start, end)
        ages = second - self._times.values[start:end].astype(np.int64)
        after = np.searchsorted(self._times[video], [second + 1, second + 1 + PACE_SECONDS])
        example = Example(
            context=self._window.context(earlier),
            ages=self._window.ages(earlier, ages),
            frames=self._window.clip(self._frames[video], second),
            second=second,
            group=video,
            comment=as_target(self._tokens[row], self._window.comment_tokens),
            sentiment=int(self._labels[row]),
            following=int(after[1] - after[0]),
        )
        if not self._speech:
            return example
        rows = range(*(bounds[index] for bounds in self._lines))
        lines = self._speech.tokens.lists(rows.start, rows.stop)
        return example.with_speech(*self._window.speech(lines, self._speech.ages(rows, second)))
