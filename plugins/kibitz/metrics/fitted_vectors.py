"""Vectors for when none are given: the SVD of positive PMI (Levy, Goldberg and Dagan, 2015)."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from kibitz.metrics.tokens import tokenize
from kibitz.metrics.vectors import WordVectors

MAX_TEXTS = 100_000
_MAX_WORDS = 10_000
_WINDOW = 4  # tokens on each side
_SIZE = 100
_SMOOTHING = 0.75  # of the contexts' counts, or rare ones would dominate


def fit_vectors(texts: Iterable[str]) -> WordVectors:
    """A vector for each common token. The same texts, in any order, give the same vectors."""
    # Viewers repeat each other, so each text counts once. Their hashes pick a fair sample.
    chosen = sorted(set(texts), key=_digest)[:MAX_TEXTS]
    tokens = [tokenize(text) for text in chosen]
    words = [word for word, _ in Counter(chain.from_iterable(tokens)).most_common(_MAX_WORDS)]
    name = f"ppmi-svd@{_digest(chr(10).join(chosen)).hex()[:8]}"

    association = _positive_pmi(_neighbours(tokens, words))
    placed = np.flatnonzero(association.sum(axis=1))
    if not len(placed):
        return WordVectors(name, [], np.zeros((0, 1), dtype=np.float32))

    from sklearn.utils.extmath import randomized_svd  # it takes a second to import

    size = min(_SIZE, len(placed))
    left, strengths, _ = randomized_svd(association[placed], size, n_iter=4, random_state=0)
    matrix = (left * np.sqrt(strengths)).astype(np.float32)
    return WordVectors(name, [(words[row],) for row in placed], matrix)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


def _neighbours(texts: list[list[str]], words: list[str]) -> csr_array:
    """[words, words]: how often two stand within the window, in one text."""
    rows = {word: row for row, word in enumerate(words)}
    gap = [""] * _WINDOW
    stream = np.array([rows.get(token, -1) for text in texts for token in text + gap], np.int32)
    counts = csr_array((max(len(words), 1),) * 2)
    for distance in range(1, _WINDOW + 1):
        left, right = stream[:-distance], stream[distance:]
        known = (left >= 0) & (right >= 0)
        counts += csr_array((np.ones(known.sum()), (left[known], right[known])), counts.shape)
    return counts + counts.T


def _positive_pmi(counts: csr_array) -> csr_array:
    totals = counts.sum(axis=1)
    contexts = totals**_SMOOTHING
    pairs = counts.tocoo()
    expected = totals[pairs.row] * contexts[pairs.col] / contexts.sum()
    pairs.data = np.maximum(np.log(pairs.data / expected), 0)
    pairs.eliminate_zeros()
    return pairs.tocsr()
