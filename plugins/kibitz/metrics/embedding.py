"""Embedding Average, Extrema and Greedy (Liu et al., 2016), each with the best reference."""

from collections.abc import Sequence

import numpy as np

from kibitz.metrics.measure import Measure, ratio_of
from kibitz.metrics.sample import Tokenized
from kibitz.metrics.vectors import WordVectors

_KEYS = ("average", "extrema", "greedy")


class _Texts:
    """Those of some texts that have a word with a vector."""

    def __init__(self, texts: list[list[int]], matrix: np.ndarray) -> None:
        self.lengths = np.array([len(text) for text in texts])
        self.starts = self.lengths.cumsum() - self.lengths
        words = matrix[[row for text in texts for row in text]]  # [words of all the texts, size]
        highest = np.maximum.reduceat(words, self.starts)
        lowest = np.minimum.reduceat(words, self.starts)
        self.words = _unit(words)
        self.average = _unit(np.add.reduceat(words, self.starts))  # [texts, size]
        self.extrema = _unit(np.where(highest >= -lowest, highest, lowest))


def embedding_measures(samples: Sequence[Tokenized], vectors: WordVectors) -> dict[str, Measure]:
    """Words without a vector are passed over, and a hypothesis with no other scores 0."""
    totals = np.zeros((len(samples), len(_KEYS)))
    counts = np.zeros(len(samples))
    for item, sample in enumerate(samples):
        hypotheses = list(filter(None, map(vectors.look_up, sample.hypotheses)))
        references = list(filter(None, map(vectors.look_up, sample.references)))
        counts[item] = len(sample.hypotheses) if references else 0
        if hypotheses and references:
            ours, theirs = _Texts(hypotheses, vectors.matrix), _Texts(references, vectors.matrix)
            scores = np.stack(  # [metrics, hypotheses, references]
                [
                    ours.average @ theirs.average.T,
                    ours.extrema @ theirs.extrema.T,
                    _greedy(ours, theirs),
                ]
            )
            totals[item] = scores.max(axis=2).clip(-1, 1).sum(axis=1)
    return {key: ratio_of(total, counts, 100) for key, total in zip(_KEYS, totals.T, strict=True)}


def _greedy(ours: _Texts, theirs: _Texts) -> np.ndarray:
    """Each word's cosine with its nearest in the other text: the mean of the two directions."""
    scores = []
    for start, length in zip(ours.starts, ours.lengths, strict=True):
        cosines = ours.words[start : start + length] @ theirs.words.T
        forth = np.maximum.reduceat(cosines, theirs.starts, axis=1).sum(axis=0) / length
        back = np.add.reduceat(cosines.max(axis=0), theirs.starts) / theirs.lengths
        scores.append((forth + back) / 2)
    return np.array(scores)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12)[:, None]
