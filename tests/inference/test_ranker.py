from dataclasses import replace

import numpy as np
import pytest
import torch

import kibitz
from kibitz.decoding.options import Ranking
from kibitz.pipeline.likelihood import Ranker
from kibitz.text.vocabulary import EOS
from tests.commands import ROOT, TINY_STOCK, train
from tests.models.properties import build, random_examples

COMMENTS = [[5, 6, 7], [5, 6], [9]]
LENGTHS = np.array([4, 3, 2])


def scores(built, examples, **ranking):
    task, model, _ = built
    found = Ranker(task, model.eval(), Ranking(**ranking)).scores(
        examples, [COMMENTS] * len(examples)
    )
    return {name: np.array(values) for name, values in found.items()}


def test_a_trained_model_ranks_the_fitting_comment_first(commenter, replier):
    candidates = ["fox your red ball is great", "owl your red ball is great", "great is ball"]
    assert np.argmax(commenter.rank(["owl your red ball rolls by"] * 5, candidates)) == 1
    assert np.argmax(replier.rank("we made tacos today", ["I love waffles", "I love tacos"])) == 1


@pytest.mark.parametrize("exponent", [0, 0.5])
def test_mean_and_pmi_follow_from_the_sums(exponent):
    built, examples = build("sotvae_plus_tiny"), random_examples()
    found = scores(
        built, examples, scoring="pmi", length_exponent=exponent, rank_sentiment="reference"
    )
    alone = scores(built, [each.without_context() for each in examples], rank_sentiment="reference")
    np.testing.assert_allclose(found["mean"], found["sum"] / LENGTHS)
    expected = (found["sum"] - alone["sum"]) / LENGTHS**exponent
    np.testing.assert_allclose(found["pmi"], expected, atol=1e-4)


def test_mixed_sums_the_sentiment_out(commenter):
    prompt = commenter.prompt(["owl your red ball rolls by"] * 5)
    tokens = [commenter.task.profile.vocabulary.encode("owl your red ball is great")]

    def probability(mode, sentiment=None):
        ranker = Ranker(commenter.task, commenter.model, Ranking(rank_sentiment=mode))
        return np.exp(
            ranker.scores([replace(prompt.example, sentiment=sentiment)], [tokens])["sum"]
        )

    shares = commenter.forecast([prompt])[0].sentiments
    expected = sum(share * probability("reference", index) for index, share in enumerate(shares))
    np.testing.assert_allclose(probability("mixed"), expected, rtol=1e-4)


@pytest.mark.parametrize("arch", TINY_STOCK)
def test_a_stock_model_scores_as_its_own_forward_pass(demo, tmp_path, arch):
    flags = ("--arch", *TINY_STOCK[arch].split(), "--max-update", 1, "--eval-limit", 4)
    loaded = kibitz.load(train(demo.post_data, tmp_path, *flags)[0], "cpu", "fp32")
    post, texts, expected = "we made tacos", ["I love tacos", "I love", "not tacos again"], []
    for text in texts:
        source, target = (
            torch.tensor([[*loaded.task.profile.vocabulary.encode(each), EOS]])
            for each in (post, text)
        )
        logits, _ = loaded.model.stock(source, torch.tensor([4]), target.roll(1, 1))
        expected.append(logits.log_softmax(-1).gather(2, target.unsqueeze(2)).sum().item())
    assert loaded.rank(post, texts, scoring="sum") == pytest.approx(expected, abs=1e-4)


def test_a_cut_candidate_is_scored_as_its_model_was_trained(commenter):
    """The first release taught an end token after the cut, and today's training does not."""
    released = kibitz.load(ROOT / "tests/stored/version_1/sotvae_tiny.pt")
    for model, ends in ((commenter, False), (released, True)):
        limit, eos = model.task.cfg.max_comment_tokens, model.task.dimensions.eos
        assert model.task.candidate([9] * limit).tolist() == [9] * limit + [eos]
        assert model.task.candidate([9] * 99).tolist() == [9] * limit + [eos if ends else 9]
