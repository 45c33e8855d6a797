"""This module serves examples as a fairseq dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from fairseq.data import FairseqDataset

from kibitz.core import Dimensions
from kibitz.core.collation import collate
from kibitz.corpus.examples import Example, Examples

_DROPS = (Example.without_context, Example.without_comments, Example.without_speech)


class CommentDataset(FairseqDataset):
    """This fairseq dataset shuffles, limits and batches the examples of one split."""

    def __init__(
        self,
        examples: Examples,
        dimensions: Dimensions,
        shuffle_seed: int | None = None,
        limit: int = 0,
        context_dropout: float = 0.0,
        run_length: int = 1,
        comments_dropout: float = 0.0,
        speech_dropout: float = 0.0,
        comments_per_context: int = 1,
    ) -> None:
        """With a `limit`, only so many examples are served: the same ones in every run."""
        self.examples, self._dimensions, self._seed = examples, dimensions, shuffle_seed
        self._sizes = np.maximum(examples.context_sizes, examples.comment_sizes)
        self.served: np.ndarray = np.arange(len(examples))
        if limit:
            self.served = np.sort(np.random.default_rng(0).permutation(self.served)[:limit])
        self._epoch, self._run_length = 1, run_length
        self._comments_per_context = comments_per_context
        self._dropouts = np.cumsum([context_dropout, comments_dropout, speech_dropout])

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> tuple[int, Example]:
        example = self.examples[index]
        if self._dropouts[-1]:  # a function of the example, so that a resumed run is the same
            draw = np.random.default_rng([self._seed or 0, self._epoch, index]).random()
            if draw < self._dropouts[-1]:
                example = _DROPS[self._dropouts.searchsorted(draw, "right")](example)
        return int(index), example

    def num_tokens(self, index: int) -> int:
        return self._sizes[index]

    size = num_tokens

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return self._sizes[indices]

    def filter_indices_by_size(
        self, indices: np.ndarray, max_sizes: Any
    ) -> tuple[np.ndarray, list]:
        return indices, []  # the window has already cut every example to size

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return self._seed is None

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def ordered_indices(self) -> np.ndarray:
        """Sort by context length, to avoid padding. In training, shuffle within each length.

        With a `run_length`, runs of consecutive examples are shuffled instead, and stay whole.
        """
        order, sizes = self.served, self.examples.context_sizes
        if self._seed is not None:
            rng = np.random.default_rng([self._seed, self._epoch])
            if self._run_length > 1:
                order = np.roll(order, rng.integers(self._run_length))
                whole, rest = np.split(order, [len(order) - len(order) % self._run_length])
                return np.append(rng.permutation(whole.reshape(-1, self._run_length)), rest)
            groups = _neighbours(sizes[order], self._comments_per_context)
            places = rng.permutation(groups[-1] + 1).argsort()
            order = order[np.argsort(places[groups], kind="stable")]
        return order[np.argsort(sizes[order], kind="stable")]

    def collater(self, samples: list[tuple[int, Example]]) -> dict[str, Any]:
        shares = self._comments_per_context > 1
        return collate(samples, self._dimensions, shares) if samples else {}


def _neighbours(context_sizes: np.ndarray, most: int) -> np.ndarray:
    """Return a number for each example, which at most `most` neighbours of one size share.

    The comments on one context are stored together, so these nearly always have the same context.
    """
    places = np.arange(len(context_sizes))
    is_first = np.diff(context_sizes, prepend=-1) != 0
    offsets = places - np.maximum.accumulate(places * is_first)
    return np.cumsum(offsets % most == 0) - 1


class ExampleList(list[Example]):
    """This list holds examples in memory for inference, so they have no comments."""

    def __init__(self, examples: Sequence[Example]) -> None:
        super().__init__(examples)
        self.context_sizes = np.array([len(example.context) for example in examples])
        self.comment_sizes = np.zeros_like(self.context_sizes)
