from dataclasses import replace
from unittest import mock

import pytest
import torch
from torch import nn
from torch.distributions import Normal, kl_divergence

from kibitz.core import Draw, Gaussian
from kibitz.core.noise import Noise
from kibitz.models.sarn import SARN, SARNConfig
from kibitz.text.vocabulary import EOS
from kibitz.training.criterions import ElboCriterion
from tests.models.properties import DIMENSIONS, TASK, batch_of, random_examples, sample_of

CONFIG = SARNConfig(
    embed_dim=6,
    hidden_dim=7,
    attention_dim=5,
    latent_dim=4,
    mlp_dim=9,
    auxiliary_dim=8,
    init_std=0.4,
)
NOISE = torch.tensor([0.3, -1.2, 0.8, 2.0])


def build(**changes):
    torch.manual_seed(0)
    return SARN(replace(CONFIG, **changes), DIMENSIONS)


def plain_terms(model, post, comment, additive):
    """Compute the equations for one pair, word by word, with torch's own bidirectional LSTM."""
    embed, attention = model.embedding(torch.arange(30)), model.stochastic_attention
    weights = dict(model.reader.rightward.named_parameters())
    weights |= {f"{name}_reverse": p for name, p in model.reader.leftward.named_parameters()}
    bilstm = nn.LSTM(6, 7, bidirectional=True)

    def read(tokens):
        states, (last, _) = torch.func.functional_call(bilstm, weights, (embed[tokens],))
        return states, last.flatten()

    def normal(network, *inputs):
        mean, log_variance = network(torch.cat(inputs)).chunk(2)
        return Normal(mean, (log_variance / 2).exp())

    (h, h_x), (_, h_y) = read(post), read(comment)
    q, p = normal(model.discourse.posterior, h_x, h_y), normal(model.discourse.prior, h_x)
    z = q.mean + q.stddev * NOISE
    terms = dict.fromkeys(["reconstruction", "kl_word", "auxiliary"], 0)
    terms["kl_discourse"] = kl_divergence(q, p).sum()
    terms["bag_of_words"] = -model.discourse.guess(z).log_softmax(0)[comment].sum()

    s, cell = torch.tanh(model.start(z)).chunk(2)
    for before, word in zip([EOS, *comment], comment, strict=False):
        s, cell = model.cell(torch.cat([embed[before], z]), (s, cell))
        q, p = normal(model.word.posterior, s, embed[word]), normal(model.word.prior, s)
        z = q.mean + q.stddev * NOISE
        if additive:
            query = attention.scores.query(torch.cat([z, embed[before]]))
            scores = attention.scores.score(torch.tanh(query + attention.key(h)))[:, 0]
        else:
            scores = attention.key(h) @ attention.scores.query(z)
        c = scores.softmax(0) @ torch.cat([h, embed[post]], 1)  # with --lstm-residual on
        logits = model.output(model.readout(c, s, z))
        terms["reconstruction"] -= logits.log_softmax(0)[word]
        terms["kl_word"] += kl_divergence(q, p).sum()
        terms["auxiliary"] -= model.word.guess(z).log_softmax(0)[word]
    return terms


@pytest.mark.parametrize("attention", ["dot", "additive"])
@pytest.mark.parametrize(("updates", "kl_weight"), [(15_000, 0.25), (90_000, 1)])
def test_the_loss_and_its_gradients_equal_the_plain_equations(attention, updates, kl_weight):
    model, examples = build(attention=attention), random_examples()
    model.set_num_updates(updates)
    sample = Gaussian.sample
    criterion = ElboCriterion({"kl_warmup_updates": 60_000}, TASK)
    with mock.patch.object(Gaussian, "sample", lambda self: sample(self, NOISE)):
        loss, _, log = criterion(model, sample_of(examples))

    each = [plain_terms(model, e.context, e.comment, attention == "additive") for e in examples]
    plain = {name: sum(terms[name] for terms in each) for name in each[0]}
    expected = (
        plain["reconstruction"]
        + kl_weight * (plain["kl_discourse"] + plain["kl_word"])
        + 0.3 * plain["bag_of_words"]
        + 0.05 * plain["auxiliary"]
    )
    torch.testing.assert_close({name: log[name] for name in plain}, plain)
    torch.testing.assert_close(loss, expected)
    gradients = [torch.autograd.grad(total, list(model.parameters())) for total in (loss, expected)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("levels", "terms"),
    [("word", {"kl_word", "auxiliary"}), ("discourse", {"kl_discourse", "bag_of_words"})],
)
def test_a_baseline_has_only_its_own_levels_terms(levels, terms):
    _, _, log = ElboCriterion({}, TASK)(build(latent_levels=levels), sample_of(random_examples()))
    assert log.keys() & {"kl_word", "auxiliary", "kl_discourse", "bag_of_words"} == terms


@pytest.mark.parametrize("held", [None, "discourse", "word"])
def test_a_held_level_shares_its_noise_while_the_other_varies(held):
    model = build().eval()
    twice = model.encode(batch_of(random_examples()[:1])).select(torch.tensor([0, 0]))
    draw = Draw(Noise(torch.tensor([1, 2])), held=held, held_noise=Noise(torch.tensor([3, 3])))
    first = model.draw(twice, draw)
    _, second = model.step(first, torch.tensor([EOS, EOS]))
    mean, log_variance = model.word.prior(second.memory[0]).chunk(2, -1)
    word_noise = (second.latent - mean) / (log_variance / 2).exp()
    assert torch.allclose(*first.latent, atol=1e-5) == (held == "discourse")
    assert torch.allclose(*word_noise, atol=1e-4) == (held == "word")
    assert not torch.allclose(*second.attention)
