"""This module computes CIDEr-D (Vedantam et al., 2015), which captioning papers call CIDEr."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from kibitz.metrics.measure import Measure, ratio_of
from kibitz.metrics.sample import Tokenized
from kibitz.metrics.tokens import Tokens, ngram_counts

_ORDERS = (1, 2, 3, 4)
_SIGMA = 6.0  # the standard deviation of the Gaussian length penalty, in tokens
_PAIRS_PER_CHUNK = 20_000


def cider(samples: Sequence[Tokenized]) -> Measure:
    """Return CIDEr-D, from 0 to 10. Document frequencies come from these samples' references."""
    rows: dict[Tokens, int] = {}
    pairs, sample_references = [], []
    for item, sample in enumerate(samples):
        hypothesis_rows = [rows.setdefault(text, len(rows)) for text in sample.comparable]
        reference_rows = [rows.setdefault(text, len(rows)) for text in sample.references]
        pairs += [(item, *pair) for pair in product(hypothesis_rows, reference_rows)]
        sample_references += [(item, row) for row in reference_rows]
    if not pairs:
        return ratio_of(np.zeros(len(samples)), np.zeros(len(samples)))

    items, hypotheses, references = np.array(pairs).T
    cells = tuple(np.array(sample_references).T)
    has_reference = csr_array((np.ones(len(sample_references)), cells), (len(samples), len(rows)))
    documents = sum(1 for sample in samples if sample.references)
    similarity = np.zeros(len(pairs))
    for n in _ORDERS:
        weights = ngram_counts(list(rows), n)
        frequency = ((has_reference @ weights) > 0).sum(axis=0)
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
    """Return each pair's cosine. An n-gram counts no more often than the reference has it."""
    products = np.zeros(len(hypotheses))
    for start in range(0, len(hypotheses), _PAIRS_PER_CHUNK):
        chunk = slice(start, start + _PAIRS_PER_CHUNK)
        hypothesis, reference = weights[hypotheses[chunk]], weights[references[chunk]]
        products[chunk] = hypothesis.minimum(reference).multiply(reference).sum(axis=1)
    norms = np.sqrt(weights.multiply(weights).sum(axis=1))
    norms[norms == 0] = 1
    return products / (norms[hypotheses] * norms[references])
