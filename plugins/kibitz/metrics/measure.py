"""This module defines `Measure`, the form that every metric takes, and its bootstrap intervals.

Moments of one video are alike, so whole groups (videos or posts) are resampled, not single items.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from kibitz.errors import KibitzError

_MAX_NATS = 100.0  # per token; this keeps perplexity finite if a word has probability 0
RESAMPLES = 1000
FEW_GROUPS = 10  # with fewer, intervals are clearly too narrow
_ROUNDING = 1e-9  # a smaller difference comes from the order of a sum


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
    statistics = _columns(numerators, denominators)
    return Measure(statistics, lambda sums: scale * divide(sums[:, 0], sums[:, 1]))


def perplexity_of(nats: ArrayLike, tokens: ArrayLike) -> Measure:
    """Return the perplexity, from each item's negative log-likelihood and number of tokens."""
    statistics = _columns(nats, tokens)
    statistics[:, 0] = np.minimum(statistics[:, 0], _MAX_NATS * np.maximum(statistics[:, 1], 1))
    return Measure(statistics, lambda sums: np.exp(divide(sums[:, 0], sums[:, 1])))


def macro_f1(true: ArrayLike, predicted: ArrayLike, classes: int) -> Measure:
    """Return macro-F1 in percent, from class indices. A class that never occurs is left out."""
    is_true, is_predicted = np.eye(classes)[np.array([true, predicted], np.int64)]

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
    applies = ~np.isnan([e.formula(e.statistics.sum(0, keepdims=True))[0] for e in measures])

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


@dataclass(frozen=True)
class Estimate:
    """An Estimate is a metric's value with its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """A Difference is one value minus another, with its 95% interval and two-sided p-value."""

    value: float
    low: float
    high: float
    p: float


def estimate(measure: Measure, groups: Iterable[Hashable], seed: int = 0) -> Estimate:
    """Return the value and its interval. An item whose id in `groups` is None is its own group."""
    draws = _resampled(measure, _group_numbers(groups), seed)
    return Estimate(*_with_interval(measure.value, draws[np.isfinite(draws)]))


def compare(
    first: Measure, second: Measure, groups: Iterable[Hashable], seed: int = 0
) -> Difference:
    """Test `first` minus `second`. They must measure the same items in the same order."""
    numbers = _group_numbers(groups)
    draws = _resampled(first, numbers, seed) - _resampled(second, numbers, seed)
    draws = draws[np.isfinite(draws)]
    other_side = min((draws <= _ROUNDING).sum(), (draws >= -_ROUNDING).sum())
    p = 2 * (other_side + 1) / (len(draws) + 1)
    # All groups lean the same way by chance this often, which resampling them cannot show.
    smallest_p = 2.0 ** (1 - len(np.unique(numbers)))
    interval = _with_interval(first.value - second.value, draws)
    return Difference(*interval, p=float(min(1.0, max(p, smallest_p))))


def _group_numbers(groups: Iterable[Hashable]) -> np.ndarray:
    """Number each item's group from 0. One group gives no interval, so its items are numbered."""
    seen: dict[Hashable, int] = {}
    numbers = [seen.setdefault(object() if each is None else each, len(seen)) for each in groups]
    return np.array(numbers) if len(seen) > 1 else np.arange(len(numbers))


def _resampled(measure: Measure, numbers: np.ndarray, seed: int) -> np.ndarray:
    """Return the metric on each resample. One seed draws the same groups for every measure."""
    if len(numbers) != len(measure):
        raise ValueError(f"{len(numbers)} group ids for {len(measure)} items")
    if not len(measure):
        return np.empty(0)
    count = numbers.max() + 1
    totals = np.zeros((count, measure.statistics.shape[1]))
    np.add.at(totals, numbers, measure.statistics)
    blocks = np.array_split(_times_drawn(int(count), seed), 10)  # each product converts one block
    return measure.formula(np.concatenate([block @ totals for block in blocks]))


@lru_cache(1)  # a table asks for the same resamples for every row and column
def _times_drawn(groups: int, seed: int) -> np.ndarray:
    """Return, as [resamples, groups], how often each group is drawn."""
    rng, times = np.random.default_rng(seed), np.empty((RESAMPLES, groups), np.uint8)
    for row in times:
        row[:] = np.bincount(rng.integers(groups, size=groups), minlength=groups)
    return times


def _with_interval(value: float, draws: np.ndarray) -> tuple[float, float, float]:
    low, high = np.percentile(draws, [2.5, 97.5]) if len(draws) else (value, value)
    return value, min(float(low), value), max(float(high), value)
