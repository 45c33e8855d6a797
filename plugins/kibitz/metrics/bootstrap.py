"""Intervals and paired tests. Moments of one video are alike, so whole groups are drawn."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from kibitz.metrics.measure import Measure

RESAMPLES = 1000
FEW_GROUPS = 10  # with fewer, intervals are clearly too narrow
_ROUNDING = 1e-9  # a smaller difference comes from the order of a sum


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """One figure less another, its 95% interval, and the two-sided p of there being none."""

    value: float
    low: float
    high: float
    p: float


def estimate(measure: Measure, groups: Iterable[Hashable], seed: int = 0) -> Estimate:
    """`groups` has an id for each item; an item whose id is None is a group of its own."""
    draws = _resampled(measure, _numbered(groups), seed)
    return Estimate(*_with_interval(measure.value, draws[np.isfinite(draws)]))


def compare(
    first: Measure, second: Measure, groups: Iterable[Hashable], seed: int = 0
) -> Difference:
    """`first` less `second`, which are measures of the same items in the same order."""
    numbers = _numbered(groups)
    draws = _resampled(first, numbers, seed) - _resampled(second, numbers, seed)
    draws = draws[np.isfinite(draws)]
    other_side = min((draws <= _ROUNDING).sum(), (draws >= -_ROUNDING).sum())
    p = 2 * (other_side + 1) / (len(draws) + 1)
    # A few groups all lean one way by luck this often, and no resampling of them can show it.
    by_luck = 2.0 ** (1 - len(np.unique(numbers)))
    interval = _with_interval(first.value - second.value, draws)
    return Difference(*interval, p=float(min(1.0, max(p, by_luck))))


def _numbered(groups: Iterable[Hashable]) -> np.ndarray:
    """Each item's group, from 0. A lone group would give no interval, so its items are drawn."""
    seen: dict[Hashable, int] = {}
    numbers = [seen.setdefault(object() if each is None else each, len(seen)) for each in groups]
    return np.array(numbers) if len(seen) > 1 else np.arange(len(numbers))


def _resampled(measure: Measure, numbers: np.ndarray, seed: int) -> np.ndarray:
    """The metric on each resample. One seed draws the same groups for every measure."""
    if len(numbers) != len(measure):
        raise ValueError(f"{len(numbers)} group ids for {len(measure)} items")
    if not len(measure):
        return np.empty(0)
    count = numbers.max() + 1
    totals = np.zeros((count, measure.statistics.shape[1]))
    np.add.at(totals, numbers, measure.statistics)
    rng = np.random.default_rng(seed)
    times_drawn = (
        np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)
    )
    return measure.formula(np.array([times @ totals for times in times_drawn]))


def _with_interval(value: float, draws: np.ndarray) -> tuple[float, float, float]:
    low, high = np.percentile(draws, [2.5, 97.5]) if len(draws) else (value, value)
    return value, min(float(low), value), max(float(high), value)
