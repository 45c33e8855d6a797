"""A metric in a form that resamples fast: statistics of each item, and a formula of their sums."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from kibitz.errors import KibitzError

_MAX_NATS = 100.0  # a token; it keeps the perplexity of a model that rules a word out finite


@dataclass(frozen=True, eq=False)
class Measure:
    statistics: np.ndarray  # [items, k]
    formula: Callable[[np.ndarray], np.ndarray]  # sums [draws, k] to [draws]; NaN where undefined

    def __post_init__(self) -> None:
        if not np.isfinite(self.statistics).all():
            raise KibitzError("a figure is not a finite number; the model may have diverged")

    def __len__(self) -> int:
        return len(self.statistics)

    @property
    def value(self) -> float:
        """The metric on all the items, or 0 if it applies to none."""
        return float(np.nan_to_num(self.formula(self.statistics.sum(0, keepdims=True))[0]))


def mean_of(values: ArrayLike, scale: float = 1.0) -> Measure:
    return ratio_of(values, np.ones(np.shape(values)), scale)


def ratio_of(numerators: ArrayLike, denominators: ArrayLike, scale: float = 1.0) -> Measure:
    """The sum of one over the sum of the other. An item with 0 for both does not count."""
    return Measure(
        _columns(numerators, denominators), lambda sums: scale * divide(sums[:, 0], sums[:, 1])
    )


def perplexity_of(nats: ArrayLike, tokens: ArrayLike) -> Measure:
    """From each item's negative log-likelihood and its number of tokens."""
    statistics = _columns(nats, tokens)
    statistics[:, 0] = np.minimum(statistics[:, 0], _MAX_NATS * np.maximum(statistics[:, 1], 1))
    return Measure(statistics, lambda sums: np.exp(divide(sums[:, 0], sums[:, 1])))


def pooled(scores: Sequence[Sequence[float] | np.ndarray], scale: float = 1.0) -> Measure:
    """The mean score of a hypothesis, from each item's scores."""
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


def divide(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """NaN, and no warning, where there is nothing to divide by."""
    return above / np.where(below == 0, np.nan, below)


def _columns(*columns: ArrayLike) -> np.ndarray:
    return np.stack([np.asarray(column, dtype=np.float64) for column in columns], axis=1)
