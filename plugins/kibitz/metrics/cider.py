"""CIDEr-D (Vedantam et al., 2015), the form that captioning benchmarks report as CIDEr."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from kibitz.metrics.measure import Measure, ratio_of
from kibitz.metrics.sample import Tokenized
from kibitz.metrics.tokens import Tokens, ngram_counts

_ORDERS = (1, 2, 3, 4)
_SIGMA = 6.0  # tokens; the width of the penalty on a difference in length
_PAIRS_AT_ONCE = 20_000


def cider(samples: Sequence[Tokenized]) -> Measure:
    """From 0 to 10. An n-gram weighs by how few of these samples have it in a reference."""
    rows: dict[Tokens, int] = {}
    pairs, holdings = [], []
    for item, sample in enumerate(samples):
        ours = [rows.setdefault(text, len(rows)) for text in sample.comparable]
        theirs = [rows.setdefault(text, len(rows)) for text in sample.references]
        pairs += [(item, one, other) for one in ours for other in theirs]
        holdings += [(item, other) for other in theirs]
    if not pairs:
        return ratio_of(np.zeros(len(samples)), np.zeros(len(samples)))

    items, hypotheses, references = np.array(pairs).T
    holds = csr_array(
        (np.ones(len(holdings)), tuple(np.array(holdings).T)), shape=(len(samples), len(rows))
    )
    documents = sum(1 for sample in samples if sample.references)
    similarity = np.zeros(len(pairs))
    for n in _ORDERS:
        weights = ngram_counts(list(rows), n)
        frequency = ((holds @ weights) > 0).sum(axis=0)
        weights.data *= np.log(documents / np.maximum(frequency, 1))[weights.indices]
        similarity += _clipped_cosines(weights, hypotheses, references) / len(_ORDERS)

    lengths = np.array([len(text) for text in rows])
    similarity *= np.exp(-((lengths[hypotheses] - lengths[references]) ** 2) / (2 * _SIGMA**2))
    return ratio_of(
        np.bincount(items, similarity, len(samples))
        / [max(len(sample.references), 1) for sample in samples],
        [len(sample.comparable) for sample in samples],
        10,
    )


def _clipped_cosines(
    weights: csr_array, hypotheses: np.ndarray, references: np.ndarray
) -> np.ndarray:
    """For pairs of rows. An n-gram counts no more often than the reference has it."""
    products = np.zeros(len(hypotheses))
    for start in range(0, len(hypotheses), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        ours, theirs = weights[hypotheses[some]], weights[references[some]]
        products[some] = ours.minimum(theirs).multiply(theirs).sum(axis=1)
    norms = np.sqrt(weights.multiply(weights).sum(axis=1))
    norms[norms == 0] = 1
    return products / (norms[hypotheses] * norms[references])
