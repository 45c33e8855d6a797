"""These tests compare each text metric with another implementation or a worked example."""

import math
from collections import Counter
from itertools import permutations
from statistics import harmonic_mean, mean
from types import SimpleNamespace

import pytest
from nltk.translate.bleu_score import SmoothingFunction, corpus_bleu
from nltk.translate.meteor_score import meteor_score
from nltk.util import ngrams
from rouge_score.rouge_scorer import RougeScorer

from kibitz.metrics import Sample, estimate, text_measures
from tests.metrics.corpora import LANGUAGES, corpus, cut

both_languages = pytest.mark.parametrize("language", LANGUAGES)


def values(*samples):
    return {key: measure.value for key, measure in text_measures(samples).items()}


def against_references(samples):
    return [
        (cut(hypothesis), [cut(each) for each in sample.references])
        for sample in samples
        for hypothesis in sample.hypotheses
    ]


def nltk_bleu(pairs, order):
    hypotheses, references = zip(*pairs, strict=True)
    smoothing = SmoothingFunction().method3
    return 100 * corpus_bleu(references, hypotheses, [1 / order] * order, smoothing)


@both_languages
@pytest.mark.parametrize("order", [1, 4])
def test_bleu_equals_nltk(language, order):
    # NLTK counts one n-gram in a text that is too short to have any, so those are left out.
    samples = [
        Sample([text for text in each.hypotheses if len(cut(text)) >= order], each.references)
        for each in corpus(language, 40)
    ]
    own_pairs = [
        (cut(one), [cut(other)])
        for sample in samples
        for one, other in permutations(sample.hypotheses, 2)
    ]
    found = values(*samples)
    assert found[f"bleu_ref@{order}"] == pytest.approx(
        nltk_bleu(against_references(samples), order)
    )
    assert found[f"bleu_self@{order}"] == pytest.approx(nltk_bleu(own_pairs, order))


@pytest.mark.parametrize(
    ("text", "reference"), [("好看", "真的好看"), ("so good", "it is so good")]
)
def test_bleu_of_short_comments_uses_the_orders_that_they_have(text, reference):
    found = values(Sample([text, text], [reference]))
    assert found["bleu_self@4"] == pytest.approx(100)
    assert found["bleu_ref@4"] == pytest.approx(100 * math.exp(1 - 4 / 2))


@both_languages
def test_rouge_joins_the_best_precision_and_recall_of_rouge_score(language):
    samples = corpus(language)
    scorer = RougeScorer(["rougeL"], tokenizer=SimpleNamespace(tokenize=cut))

    def score(hypothesis, references):
        found = [scorer.score(reference, hypothesis)["rougeL"] for reference in references]
        best = [max(each.precision for each in found), max(each.recall for each in found)]
        return harmonic_mean(best, weights=[1, 1.2**2])

    expected = mean(score(text, each.references) for each in samples for text in each.hypotheses)
    assert values(*samples)["rouge_l"] == pytest.approx(100 * expected)


@pytest.mark.parametrize(
    ("hypothesis", "references", "expected"),
    [
        ("a b c d", ["a b", "a b c d e f g h"], 100),  # full recall of one, precision of the other
        ("a b", ["a x b y"], 62.8866),  # precision 1, recall 1/2: 1.22 / 1.94
        ("a x b y", ["a b"], 70.9302),  # precision 1/2, recall 1: 1.22 / 1.72
        ("a b", ["c d"], 0),
    ],
)
def test_rouge_on_paper_as_the_coco_scorer_defines_it(hypothesis, references, expected):
    assert values(Sample([hypothesis], references))["rouge_l"] == pytest.approx(expected, abs=1e-4)


@both_languages
def test_meteor_equals_nltk_without_synonyms(language):
    samples = corpus(language, 40)
    no_synonyms = SimpleNamespace(synsets=lambda word: [])
    expected = mean(
        meteor_score(references, hypothesis, wordnet=no_synonyms)
        for hypothesis, references in against_references(samples)
    )
    assert values(*samples)["meteor"] == pytest.approx(100 * expected)


@pytest.mark.parametrize("texts", [("好看", "好玩", "再见"), ("so good", "so bad", "bye now")])
def test_cider_on_paper(texts):
    hypothesis, reference, other = texts
    # Every n-gram weighs log 2. The first case has a cosine of 1/2 on unigrams and 0 above them;
    # the second has 1 on unigrams and bigrams, and no longer n-gram.
    found = values(Sample([hypothesis], [reference]), Sample([other], [other]))
    assert found["cider"] == pytest.approx(10 * (0.5 / 4 + 2 / 4) / 2)


@both_languages
def test_cider_equals_its_formula_written_out(language):
    samples = corpus(language)

    def weights(tokens, n):
        def holders(gram):
            return sum(any(gram in ngrams(cut(r), n) for r in each.references) for each in samples)

        counts = Counter(ngrams(tokens, n))
        return {
            g: count * math.log(len(samples) / max(holders(g), 1)) for g, count in counts.items()
        }

    def similarity(hypothesis, reference, n):
        ours, theirs = weights(hypothesis, n), weights(reference, n)
        product = sum(min(ours[gram], theirs[gram]) * theirs[gram] for gram in ours.keys() & theirs)
        norms = math.hypot(*ours.values()) * math.hypot(*theirs.values())
        return product / (norms or 1) * math.exp(-((len(hypothesis) - len(reference)) ** 2) / 72)

    expected = mean(
        mean(similarity(hypothesis, each, n) for each in references for n in (1, 2, 3, 4))
        for hypothesis, references in against_references(samples)
    )
    assert values(*samples)["cider"] == pytest.approx(10 * expected)


@both_languages
@pytest.mark.parametrize("n", [1, 2])
def test_distinct_equals_a_count(language, n):
    samples = corpus(language)
    grams = [gram for text, _ in against_references(samples) for gram in ngrams(text, n)]
    assert values(*samples)[f"distinct@{n}"] == pytest.approx(100 * len(set(grams)) / len(grams))


def test_the_interval_of_distinct_lies_on_both_sides_of_it():
    found = estimate(text_measures(corpus("chinese", 40))["distinct@2"], range(40))
    assert found.low < found.value < found.high


@pytest.mark.parametrize(
    ("text", "same", "loop"), [("好看", "好 看", "好看" * 4), ("nice", "NICE", "nice " * 4)]
)
def test_empty_looping_and_different_on_paper(text, same, loop):
    found = values(Sample([text, same, loop], [text]), Sample(["", " \u200b"], [text]))
    assert (found["empty"], found["looping"], found["different"]) == (40, 20, 1)


def test_a_model_that_writes_nothing_scores_nothing():
    found = values(Sample(["", ""], ["好看"]), Sample(["", ""], ["nice one"]))
    assert found.pop("empty") == 100
    assert set(found.values()) == {0}


def test_a_case_without_references_does_not_count_as_a_miss():
    samples = corpus("chinese")
    before, after = values(*samples), values(*samples, Sample(["好看"], [" "]))
    for key in ("bleu_ref@1", "bleu_ref@4", "rouge_l", "meteor", "cider"):
        assert after[key] == pytest.approx(before[key])
