import numpy as np
import pytest
from scipy import stats

from kibitz.metrics import Difference, compare, estimate, mean_of, ratio_of


def normal(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def test_the_interval_equals_that_of_scipy():
    figures = normal(400) ** 2
    found = estimate(mean_of(figures), [None] * 400)
    expected = stats.bootstrap([figures], np.mean, method="percentile", random_state=0)
    assert found.value == pytest.approx(figures.mean())
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval, abs=0.02)


def test_copies_within_a_group_add_no_certainty():
    figures, groups = normal(30), np.arange(30)
    once = estimate(mean_of(figures), groups)
    copied = estimate(mean_of(figures.repeat(25)), groups.repeat(25))
    assert vars(copied) == pytest.approx(vars(once))


def test_a_lone_group_is_resampled_by_its_items():
    measure = mean_of(normal(30))
    assert estimate(measure, ["video"] * 30) == estimate(measure, range(30))


def test_the_seed_fixes_the_interval():
    first, again, other = (estimate(mean_of(normal(30)), range(30), seed) for seed in (1, 1, 2))
    assert first == again != other


def test_resamples_that_a_metric_does_not_apply_to_are_left_out():
    found = estimate(ratio_of([3, 0, 0], [1, 0, 0]), range(3))
    assert (found.low, found.value, found.high) == (3, 3, 3)


def test_pairing_finds_a_small_steady_gain_within_wide_intervals():
    worse = normal(100)
    better = worse + 0.05 + 0.02 * normal(100, seed=1)
    found = compare(mean_of(better), mean_of(worse), range(100))
    assert estimate(mean_of(worse), range(100)).high > better.mean()
    assert 0.04 < found.low < found.value < found.high < 0.06
    assert found.p < 0.01


@pytest.mark.parametrize("gain", [0, 0.1, -0.2])
def test_p_is_near_that_of_a_paired_t_test(gain):
    first, second = normal(300) + gain, normal(300, seed=1)
    found = compare(mean_of(first), mean_of(second), range(300))
    assert found.p == pytest.approx(stats.ttest_rel(first, second).pvalue, abs=0.06)


def test_a_model_does_not_differ_from_itself():
    measure = mean_of(normal(30))
    assert compare(measure, measure, range(30)) == Difference(0, 0, 0, p=1)


def test_three_groups_prove_nothing_however_they_lean():
    assert compare(mean_of(np.ones(90)), mean_of(np.zeros(90)), np.arange(90) % 3).p == 0.25
