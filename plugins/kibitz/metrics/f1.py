"""Macro-F1."""

import numpy as np
from numpy.typing import ArrayLike

from kibitz.metrics.measure import Measure, divide


def macro_f1(true: ArrayLike, predicted: ArrayLike, classes: int) -> Measure:
    """In percent, from class indices. A class that is never true or predicted is left out."""
    is_true, is_predicted = (
        np.eye(classes)[np.asarray(labels, dtype=np.int64)] for labels in (true, predicted)
    )

    def formula(sums: np.ndarray) -> np.ndarray:
        hits, mentions = sums[:, :classes], sums[:, classes:]
        return 100 * divide((2 * hits / np.maximum(mentions, 1)).sum(1), (mentions > 0).sum(1))

    return Measure(np.hstack([is_true * is_predicted, is_true + is_predicted]), formula)
