"""Batching and BLEU in Python, against fairseq's compiled parts where those are installed."""

import sys

import numpy as np
import pytest
import sacrebleu
import torch
from fairseq.data import data_utils
from fairseq.scoring import bleu

import kibitz.plugins  # noqa: F401
from kibitz.errors import KibitzError
from tests.commands import fairseq, printed_lines, train


def test_batches_are_those_of_the_compiled_code():
    compiled = pytest.importorskip("fairseq.data.data_utils_fast").batch_by_size_vec
    rng = np.random.default_rng(0)
    for _ in range(2000):
        order = rng.permutation(rng.integers(0, 60))
        sizes = rng.integers(0, rng.integers(1, 20), len(order))
        sizes = np.sort(sizes) if rng.random() < 0.5 else sizes
        limits = rng.choice([-1, 20, 45, 200]), rng.choice([-1, 1, 5, 20]), rng.choice([1, 3, 8])
        found = data_utils.batch_by_size(order, None, sizes, *limits)
        assert list(map(list, found)) == list(map(list, compiled(order, sizes, *limits)))


def test_no_example_is_dropped_and_one_that_cannot_fit_is_named():
    found = data_utils.batch_by_size(range(29), lambda _: 5, None, 100, None, 8)
    assert list(map(len, found)) == [16, 8, 5]
    with pytest.raises(KibitzError, match="--max-tokens must be at least 5"):
        data_utils.batch_by_size(range(3), lambda _: 5, max_tokens=4)


@pytest.fixture
def pairs():
    rng = np.random.default_rng(0)
    return [[rng.integers(4, 7, rng.integers(1, 12)).tolist() for _ in "ab"] for _ in range(200)]


def scored(scorer_class, pairs, smoothed=False):
    scorer = scorer_class(bleu.BleuConfig())
    scorer.reset(one_init=smoothed)
    for pair in pairs:
        scorer.add(*(torch.IntTensor([1, *words, 2, 1]) for words in pair))
    return scorer


def test_bleu_is_sacrebleus(pairs):
    references, written = ([" ".join(map(str, pair[side])) for pair in pairs] for side in (0, 1))
    expected = sacrebleu.corpus_bleu(written, [references], tokenize="none").score
    assert scored(bleu.Scorer, pairs).score() == pytest.approx(expected) and expected > 5


@pytest.mark.parametrize("smoothed", [False, True])
def test_bleu_treats_unknown_words_and_empty_texts_as_the_compiled_code(pairs, smoothed):
    pytest.importorskip("fairseq.libbleu")
    pairs = [*pairs[:5], ([3, 3, 4], [3, 3, 4]), ([], []), ([4], [])]
    ours, theirs = (scored(each, pairs, smoothed) for each in (bleu.Scorer, bleu.Scorer.__base__))
    assert ours.result_string() == theirs.result_string()


def test_the_commands_need_nothing_compiled(demo, tmp_path, monkeypatch):
    for module in ("fairseq.data.data_utils_fast", "fairseq.libbleu"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delattr("fairseq.libbleu", raising=False)
    brief = ("--max-update", 1, "--eval-limit", 11)
    checkpoint, _ = train(demo.post_data, tmp_path, "--arch", "sarn_tiny", *brief)
    printed = fairseq("generate", demo.post_data, "--path", checkpoint, *brief[2:])
    assert len(printed_lines(printed)) == 11 and "BLEU4 = " in printed
