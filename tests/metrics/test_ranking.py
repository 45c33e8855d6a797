import math

import numpy as np
import pytest
from sklearn.metrics import f1_score, label_ranking_average_precision_score, top_k_accuracy_score

from kibitz.errors import KibitzError
from kibitz.metrics import best_rank, macro_f1, mean_of, perplexity_of, ranking_measures


def test_ranking_equals_scikit_learn():
    rng = np.random.default_rng(0)
    scores, true = rng.random((60, 30)), rng.integers(30, size=60)
    is_true = np.eye(30)[true]
    found = ranking_measures([best_rank(*case, rng) for case in zip(scores, is_true, strict=True)])
    for k in (1, 5, 10):
        expected = top_k_accuracy_score(true, scores, k=k, labels=range(30))
        assert found[f"r@{k}"].value == pytest.approx(100 * expected)
    # With one true candidate, average precision is the reciprocal rank.
    expected = label_ranking_average_precision_score(is_true, scores)
    assert found["mrr"].value == pytest.approx(expected)
    assert ranking_measures([1, 2, 12])["mr"].value == 5


def test_the_best_true_candidate_counts_and_no_score_comes_last():
    rng = np.random.default_rng(0)
    assert best_rank([0.1, 0.9, 0.5, 0.7], [1, 0, 1, 0], rng) == 3
    assert best_rank([math.nan, -math.inf, 0], [1, 0, 0], rng) == 3


def test_equal_scores_are_at_chance_though_the_true_candidate_comes_first():
    rng = np.random.default_rng(0)
    ranks = [best_rank(np.zeros(100), np.arange(100) == 0, rng) for _ in range(2000)]
    assert ranking_measures(ranks)["mr"].value == pytest.approx(50.5, abs=2)


@pytest.mark.parametrize("classes", [3, 5])
def test_macro_f1_equals_scikit_learn_also_where_classes_are_absent(classes):
    true, predicted = np.random.default_rng(0).integers([[3], [2]], size=(2, 50))
    expected = f1_score(true, predicted, average="macro")
    assert macro_f1(true, predicted, classes).value == pytest.approx(100 * expected)


def test_perplexity_is_per_token_and_not_per_comment():
    # Three tokens at 1/2 and one at 1/32.
    assert perplexity_of([3 * math.log(2), math.log(32)], [3, 1]).value == pytest.approx(4)


def test_a_diverged_figure_is_refused():
    with pytest.raises(KibitzError, match="diverged"):
        mean_of([1, math.nan])
