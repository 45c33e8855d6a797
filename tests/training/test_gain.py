"""These tests check `context_gain` and `frame_gain` against losses computed one at a time."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from fairseq.models.lstm import LSTMDecoder, LSTMEncoder, LSTMModel
from torch.distributions import Normal, kl_divergence

from kibitz.core import CommentModel, Dimensions, Gaussian, Latent, ModelOutput, WordScores
from kibitz.corpus.examples import Example
from kibitz.evaluation.gain import input_gains
from kibitz.text.vocabulary import EOS, PAD

DIMENSIONS = Dimensions(vocabulary=12, frames=1, frame_dim=1)


def two_videos(first=200, second=3):
    """Every example has the other video's input as its only possible swap."""
    one = Example(np.array([5, EOS]), np.array([[1.0]]), group=7, comment=np.array([6, 7, EOS]))
    other = Example(np.array([8, 9, EOS]), np.array([[3.0]]), group=2, comment=np.array([4, EOS]))
    return [one] * first + [other] * second


class NoisyModel(CommentModel):
    """Its words depend on a random latent and the frame, and only its prior reads the context."""

    def __init__(self, context_weight, frame_weight, noise):
        super().__init__()
        self.context_weight, self.frame_weight, self.noise = context_weight, frame_weight, noise
        self.output = torch.nn.Linear(1, DIMENSIONS.vocabulary)

    def forward(self, batch):
        zeros = torch.zeros(len(batch.context), 1)
        prior = Gaussian(self.context_weight * batch.context[:, :1].float(), zeros)
        posterior = Gaussian(zeros + 1, zeros)
        features = self.noise * posterior.sample()
        if self.frame_weight is not None:
            features = features + self.frame_weight * batch.frames[:, 0]
        is_token = batch.comment != PAD
        features = features.repeat_interleave(is_token.sum(1), 0)
        words = WordScores.of(self.output, features, batch.comment[is_token])
        return ModelOutput(words, {"kl": Latent(posterior, prior)})


def test_the_gains_count_the_words_and_the_kl_and_swap_only_between_groups():
    model, examples = NoisyModel(context_weight=0.5, frame_weight=2, noise=0), two_videos()

    def loss(example, context, frames):
        log_probs = model.output(2 * torch.tensor(frames[0]).float()).log_softmax(-1)
        kl = kl_divergence(Normal(1.0, 1.0), Normal(0.5 * float(context[0]), 1.0))
        return (kl - log_probs[example.comment].sum()).item()

    gains = input_gains(model, examples, DIMENSIONS, seed=1)
    for rows, own, other in [(slice(200), 0, -1), (slice(200, None), -1, 0)]:
        own, other = examples[own], examples[other]
        base = loss(own, own.context, own.frames)
        by_context = loss(own, other.context, own.frames)
        by_frames = loss(own, own.context, other.frames)
        np.testing.assert_allclose(gains["context_gain"].nats[rows], by_context - base, atol=1e-4)
        np.testing.assert_allclose(gains["frame_gain"].nats[rows], by_frames - base, atol=1e-4)


def test_a_model_that_ignores_its_input_gains_exactly_nothing_and_training_is_undisturbed():
    model = NoisyModel(context_weight=0, frame_weight=0, noise=5).train()
    state = torch.get_rng_state()
    gains = input_gains(model, two_videos(), DIMENSIONS, seed=1)
    assert [np.count_nonzero(gain.nats) for gain in gains.values()] == [0, 0]
    assert model.training and torch.equal(state, torch.get_rng_state())


def test_a_gain_is_left_out_where_there_is_nothing_to_swap():
    reader, blind = NoisyModel(1, 1, 0), NoisyModel(1, None, 0)
    one, other = two_videos(1, 1)
    frameless = replace(other, frames=None, group=3)
    assert input_gains(reader, [one, one], DIMENSIONS, 1) == {}
    assert set(input_gains(blind, [one, other], DIMENSIONS, 1)) == {"context_gain"}
    assert set(input_gains(reader, [one, frameless], DIMENSIONS, 1)) == {"context_gain"}
    some = input_gains(reader, [one, other, frameless], DIMENSIONS, 1)["frame_gain"]
    full = input_gains(reader, [one, other], DIMENSIONS, 1)["frame_gain"]
    assert some.measure().value == pytest.approx(full.nats.mean(), abs=1e-5)


def test_a_stock_models_gain_is_that_of_its_own_forward_pass():
    class Words(SimpleNamespace):
        def __len__(self):
            return DIMENSIONS.vocabulary

    words = Words(pad=lambda: PAD)
    encoder = LSTMEncoder(words, 8, 8, left_pad=False)
    model = LSTMModel(encoder, LSTMDecoder(words, 8, 8, 8, encoder_output_units=8)).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter)

    def loss(context, comment):
        previous = torch.tensor([[EOS, *comment[:-1]]])
        logits, _ = model(torch.tensor(context)[None], torch.tensor([len(context)]), previous)
        return torch.nn.functional.cross_entropy(logits[0], torch.tensor(comment), reduction="sum")

    one, other = examples = two_videos(1, 1)
    expected = [
        (loss(swap.context, own.comment) - loss(own.context, own.comment)).item()
        for own, swap in [(one, other), (other, one)]
    ]
    gains = input_gains(model, examples, DIMENSIONS, seed=1)
    assert set(gains) == {"context_gain"}
    assert gains["context_gain"].nats == pytest.approx(expected, abs=1e-4)


def test_a_model_that_only_ranks_is_scored_against_a_decoy():
    class Matcher(CommentModel):
        writes = False

        def __init__(self):
            super().__init__()
            self.lead = torch.nn.Parameter(torch.tensor(0.2))

        def match(self, batch):
            return self.lead * ((batch.context[:, 0] == 5) == (batch.comment[:, 0] == 6))

    gain = input_gains(Matcher(), two_videos(2, 2), DIMENSIONS, seed=1)["context_gain"]
    assert gain.nats == pytest.approx([np.log1p(np.exp(2)) - np.log1p(np.exp(-2))] * 4)
