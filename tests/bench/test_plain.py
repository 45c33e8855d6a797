"""With the same weights, each fast model gives the same results as its plain reference."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kibitz.bench.plain_sarn import PlainSARN
from kibitz.bench.plain_sotvae import PlainSoTVAE
from kibitz.core import Draw
from kibitz.core.noise import Noise
from kibitz.decoding.options import Ranking
from kibitz.pipeline.likelihood import Ranker
from kibitz.text.vocabulary import EOS, PAD
from tests.models.properties import batch_of, build, means_for_samples, random_examples, sample_of

_SOTVAE = "sotvae_tiny --mask-ratio 0 --frame-dropout 0 --decoder-layers 2 --coattention-layers 2"


@pytest.fixture(
    params=[
        (f"{_SOTVAE} --kl-floor 0", PlainSoTVAE),
        ("sarn_tiny --kl-warmup-updates 0 --kl-floor 0", PlainSARN),
    ],
    ids=["sotvae", "sarn"],
)
def models(request):
    flags, plain = request.param
    task, fast, criterion = build(flags)
    return task, fast, criterion, plain(fast)


def test_loss_and_gradients(models):
    _, fast, criterion, plain = models
    with means_for_samples():
        found = criterion(fast, sample_of(random_examples()))[0]
        expected = plain.loss(batch_of(random_examples()), criterion.config)
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(each, list(fast.parameters())) for each in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def test_scores(models):
    task, fast, _, plain = models
    comments, examples = [[5, 6, 7], [5, 6], [9], [5, 6, 8, 9, 10], [5, 6]], random_examples()
    found = Ranker(task, fast.eval(), Ranking()).scores(examples, [comments] * 4)["sum"]
    for example, scores in zip(examples, found, strict=True):
        rows = [replace(example, comment=np.append(each, EOS)) for each in comments]
        expected = plain.eval().log_likelihoods(batch_of(rows)).detach()
        np.testing.assert_allclose(scores, expected, rtol=1e-5)


@torch.no_grad()
def test_greedy_words(models, monkeypatch):
    _, fast, _, plain = models
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    batch = batch_of(random_examples())
    fast.output.bias[PAD] = -99
    expected, encoded = plain.eval().generate(batch, 6), fast.encode(batch)
    sentiment = fast.predict_sentiment(encoded).argmax(-1) if fast.takes_sentiment else None
    state, tokens = (
        fast.draw(encoded, Draw(Noise(torch.arange(4)), 0, sentiment)),
        batch.previous[:, 0],
    )
    for column in expected.T:
        logits, state = fast.step(state, tokens)
        tokens = logits.argmax(-1)
        assert torch.equal(tokens, column)
