"""This module computes the ranking metrics: recall at k, mean rank and mean reciprocal rank."""

import numpy as np
from numpy.typing import ArrayLike

from kibitz.metrics.measure import Measure, mean_of


def best_rank(scores: ArrayLike, is_true: ArrayLike, rng: np.random.Generator) -> int:
    """Return the rank, from 1, of the highest-scored true candidate. Ties break at random."""
    values, true = np.asarray(scores, dtype=np.float64), np.asarray(is_true, dtype=bool)
    if values.shape != true.shape or not true.any():
        raise ValueError("ranking needs a score for each candidate, and a true one among them")
    order = np.lexsort((rng.random(len(values)), -values))  # NumPy sorts NaN last
    return int(true[order].argmax()) + 1


def ranking_measures(ranks: ArrayLike) -> dict[str, Measure]:
    places = np.asarray(ranks, dtype=np.float64)
    return {
        **{f"r@{k}": mean_of(places <= k, 100) for k in (1, 5, 10)},
        "mr": mean_of(places),
        "mrr": mean_of(1 / places),
    }
