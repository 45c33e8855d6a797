"""This module opens a set of stored texts as tokens: the prepared ones, or a backbone's own."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, Texts
from kibitz.text import Vocabulary
from kibitz.text.vocabulary import EOS


class StoredTokens:
    """This class reads the tokens that `kibitz prepare` stored for the set of texts `name`."""

    def __init__(self, folder: Path, name: str) -> None:
        self._stored = Ragged.open(folder, f"{name}.tokens")

    def __getitem__(self, row: int) -> np.ndarray:
        return self._stored[row]

    def lengths(self) -> np.ndarray:
        return self._stored.lengths()

    def lists(self, start: int, end: int) -> list[list[int]]:
        """Return the rows from `start` to before `end`."""
        bounds = self._stored.offsets[start : end + 1]
        tokens, cuts = self._stored.values[bounds[0] : bounds[-1]].tolist(), bounds - bounds[0]
        return [tokens[begin:stop] for begin, stop in pairwise(cuts.tolist())]

    def whole(self) -> Ragged:
        return self._stored


class _BackboneTokens(StoredTokens):
    """This class tokenizes a text when it is read. Its `lengths` only estimate, for batching."""

    def __init__(self, folder: Path, name: str, vocabulary: Vocabulary) -> None:
        super().__init__(folder, name)
        texts = Texts(folder, name)
        self._encode = lru_cache(4096)(lambda row: vocabulary.encode(texts[row]))

    def __getitem__(self, row: int) -> np.ndarray:
        return np.array(self._encode(row), np.int32)

    def lists(self, start: int, end: int) -> list[list[int]]:
        return list(map(self._encode, range(start, end)))

    def whole(self) -> Ragged:
        rows = self.lists(0, len(self._stored))
        values = np.fromiter(chain.from_iterable(rows), np.int32)
        return Ragged(values, np.cumsum([0, *map(len, rows)]))


def open_tokens(folder: Path, name: str, vocabulary: Vocabulary | None = None) -> StoredTokens:
    """Open the texts `name`, as the tokens of a model that has this `vocabulary`."""
    if vocabulary is not None and vocabulary.is_pretrained:
        return _BackboneTokens(folder, name, vocabulary)
    return StoredTokens(folder, name)


def as_target(tokens: Sequence[int] | np.ndarray, limit: int) -> np.ndarray:
    """Return what a model should predict for a comment: at most `limit` tokens, and one more.

    That is the end token only if the comment ends there. Otherwise a model would learn to stop in
    the middle of a word.
    """
    return np.append(np.asarray(tokens, np.int64), EOS)[: limit + 1]
