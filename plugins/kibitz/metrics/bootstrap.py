"""This module gives bootstrap confidence intervals and paired tests.

Moments of one video are alike, so it resamples whole groups (videos or posts), not single items.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from kibitz.metrics.measure import Measure

RESAMPLES = 1000
FEW_GROUPS = 10  # with fewer, intervals are clearly too narrow
_ROUNDING = 1e-9  # a smaller difference comes from the order of a sum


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
