from dataclasses import replace
from itertools import permutations

import torch

from kibitz.core import Draw
from kibitz.core.noise import Noise
from kibitz.models.baselines.spacefusion import SpaceFusion, SpaceFusionConfig
from kibitz.training.criterions import FusionCriterion
from tests.models.properties import DIMENSIONS, batch_of, random_examples, sample_of


def build():
    torch.manual_seed(0)
    return SpaceFusion(SpaceFusionConfig(embed_dim=6, hidden_dim=7, latent_dim=3), DIMENSIONS)


def test_the_fusion_term_joins_pairs_and_spreads_the_rest_up_to_the_cap():
    model, examples, cap = build(), random_examples(), 0.08
    loss, _, log = FusionCriterion({"fusion_cap": cap}, None)(model, sample_of(examples))
    batch = batch_of(examples)
    reading = model.reply_reader(model.embedding(batch.comment), batch.comment != DIMENSIONS.pad)
    codes = model.encode(batch).code, model.reply_code(reading.summary)

    def distance(first, second):
        return torch.dist(first, second).item() / 3**0.5

    apart = [distance(*pair) for side in codes for pair in permutations(side, 2)]
    assert min(apart) < cap < max(apart)
    expected = sum(map(distance, *codes)) - sum(min(d, cap) for d in apart) / 3
    torch.testing.assert_close(log["fusion"].item(), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(loss, log["reconstruction"] + 10 * log["fusion"])


def test_two_comments_on_one_post_give_finite_gradients():
    model, examples = build(), random_examples()
    twins = [examples[0], replace(examples[1], context=examples[0].context)]
    FusionCriterion({}, None)(model, sample_of(twins))[0].backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_draws_fill_the_ball_around_the_post():
    model = build()
    encoded = model.encode(batch_of(random_examples())).select(torch.zeros(2000, dtype=torch.long))
    drawn = model.draw(encoded, Draw(Noise(torch.arange(2000))))
    distances = (drawn.code - encoded.code).norm(dim=1)
    assert 1.49 < distances.max() <= 1.5001
    assert 0.10 < (distances < 0.75).float().mean() < 0.15  # an eighth of the volume
