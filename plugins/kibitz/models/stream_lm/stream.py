"""This module finds the different comments of a batch, and where each example uses them.

Consecutive examples have nearly the same history, and one's comment is in the next one's. So a
batch of them holds little more than one comment for each example.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from kibitz.core import Dimensions

Text = tuple[int, ...]  # a comment's tokens, with its end token


@dataclass(frozen=True)
class Stream:
    """A Stream lists each comment once. Its arrays are indices, computed on the CPU."""

    texts: list[Text]
    history: np.ndarray  # [rows, comments], an index of `texts`, the latest first; -1 pads
    ends: np.ndarray  # [rows, comments], where in the context each of those ends
    places: np.ndarray  # [rows, context tokens], each token's column in `history`
    context_tokens: np.ndarray  # [rows, context tokens], an index of the texts' joined tokens
    comment_tokens: np.ndarray  # the same for the comments to predict, with padding removed

    @classmethod
    def of(cls, contexts: np.ndarray, comments: Sequence[Text], dimensions: Dimensions) -> "Stream":
        """`contexts` are padded rows, whose comments end in a separator or in the end token."""
        tokens = np.where(contexts == dimensions.separator, dimensions.eos, contexts)
        is_end = tokens == dimensions.eos
        history, ends = np.full((2, len(tokens), is_end.sum(1).max()), -1)
        numbers: dict[Text, int] = {}
        for row, words in enumerate(tokens.tolist()):
            own = np.flatnonzero(is_end[row]).tolist()
            texts = (tuple(words[start + 1 : end + 1]) for start, end in pairwise([-1, *own]))
            history[row, : len(own)] = [numbers.setdefault(t, len(numbers)) for t in texts][::-1]
            ends[row, : len(own)] = own[::-1]
        predicted = [numbers.setdefault(text, len(numbers)) for text in comments]

        stops = np.cumsum(list(map(len, numbers)))
        places = (is_end[:, ::-1].cumsum(1)[:, ::-1] - 1).clip(min=0)
        to_end = np.take_along_axis(ends, places, 1) - np.arange(tokens.shape[1])
        context_tokens = stops[np.take_along_axis(history, places, 1)] - 1 - to_end.clip(min=0)
        spans = (
            range(stops[at] - len(t), stops[at]) for at, t in zip(predicted, comments, strict=True)
        )
        comment_tokens = np.fromiter(chain.from_iterable(spans), np.int64)
        return cls(list(numbers), history, ends.clip(min=0), places, context_tokens, comment_tokens)

    def history_of(self, row: int) -> list[Text]:
        return [self.texts[number] for number in self.history[row] if number >= 0]
