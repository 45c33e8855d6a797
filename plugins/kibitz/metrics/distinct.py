"""Distinct-n (Li et al., 2016): different n-grams, as a share of all that were written."""

from collections.abc import Sequence

import numpy as np

from kibitz.metrics.measure import Measure, ratio_of
from kibitz.metrics.sample import Tokenized
from kibitz.metrics.tokens import ngram_counts


def distinct(samples: Sequence[Tokenized], n: int) -> Measure:
    """An n-gram written c times gives 1/c to each use, so the shares sum to the different n-grams.

    Counting afresh in each resample would not do: a resample repeats a third of its items, so
    the whole interval would lie below the figure. Shares keep their value when they are redrawn.
    """
    counts = ngram_counts([each for sample in samples for each in sample.hypotheses], n)
    shares = counts @ (1 / np.maximum(counts.sum(axis=0), 1))
    owner = np.repeat(np.arange(len(samples)), [len(sample.hypotheses) for sample in samples])
    return ratio_of(
        np.bincount(owner, shares, len(samples)),
        np.bincount(owner, counts.sum(axis=1), len(samples)),
        100,
    )
