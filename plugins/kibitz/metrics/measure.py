"""This module defines `Measure`, the form that every metric takes, and builds the common ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kibitz.errors import KibitzError

_MAX_NATS = 100.0  # per token; this keeps perplexity finite if a word has probability 0


@dataclass(frozen=True, eq=False)
class Measure:
    """A Measure is statistics of each item, and a formula of their sums, so it resamples fast."""

    statistics: np.ndarray  # [items, k]
    formula: Callable[[np.ndarray], np.ndarray]  # sums [draws, k] to [draws]; NaN where undefined

    def __post_init__(self) -> None:
        if not np.isfinite(self.statistics).all():
            raise KibitzError("a figure is not a finite number; the model may have diverged")

    def __len__(self) -> int:
        return len(self.statistics)

    @property
    def value(self) -> float:
        """Return the metric on all the items, or 0 if it applies to none."""
        return float(np.nan_to_num(self.formula(self.statistics.sum(0, keepdims=True))[0]))


def mean_of(values: ArrayLike, scale: float = 1.0) -> Measure:
    return ratio_of(values, np.ones(np.shape(values)), scale)


def ratio_of(numerators: ArrayLike, denominators: ArrayLike, scale: float = 1.0) -> Measure:
    """Divide the sum of numerators by that of denominators. An item with 0 / 0 does not count."""
    return Measure(
        _columns(numerators, denominators), lambda sums: scale * divide(sums[:, 0], sums[:, 1])
    )


def perplexity_of(nats: ArrayLike, tokens: ArrayLike) -> Measure:
    """Return the perplexity, from each item's negative log-likelihood and number of tokens."""
    statistics = _columns(nats, tokens)
    statistics[:, 0] = np.minimum(statistics[:, 0], _MAX_NATS * np.maximum(statistics[:, 1], 1))
    return Measure(statistics, lambda sums: np.exp(divide(sums[:, 0], sums[:, 1])))


def macro_f1(true: ArrayLike, predicted: ArrayLike, classes: int) -> Measure:
    """Return macro-F1 in percent, from class indices. A class that never occurs is left out."""
    is_true, is_predicted = (
        np.eye(classes)[np.asarray(labels, dtype=np.int64)] for labels in (true, predicted)
    )

    def formula(sums: np.ndarray) -> np.ndarray:
        hits, mentions = sums[:, :classes], sums[:, classes:]
        return 100 * divide((2 * hits / np.maximum(mentions, 1)).sum(1), (mentions > 0).sum(1))

    return Measure(np.hstack([is_true * is_predicted, is_true + is_predicted]), formula)


def pooled(scores: Sequence[Sequence[float] | np.ndarray], scale: float = 1.0) -> Measure:
    """Return the mean score over all hypotheses. `scores` has a list of scores for each item."""
    return ratio_of([sum(each) for each in scores], [len(each) for each in scores], scale)


def average(measures: Sequence[Measure]) -> Measure:
    """Return the mean of several measures of the same items, such as one for each training seed.

    Each keeps its own formula, so a resample gives the mean of their figures on that resample.
    One that applies to no item counts as 0, which is its `value`.
    """
    ends = np.cumsum([each.statistics.shape[1] for each in measures])
    applies = [
        not np.isnan(each.formula(each.statistics.sum(0, keepdims=True))[0]) for each in measures
    ]

    def formula(sums: np.ndarray) -> np.ndarray:
        parts = zip(measures, np.split(sums, ends[:-1], axis=1), strict=True)
        figures = np.array([each.formula(own) for each, own in parts])  # [measures, draws]
        return figures[applies].sum(0) / len(measures)

    return Measure(np.hstack([each.statistics for each in measures]), formula)


def divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, and give NaN without a warning where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def _columns(*columns: ArrayLike) -> np.ndarray:
    return np.stack([np.asarray(column, dtype=np.float64) for column in columns], axis=1)
