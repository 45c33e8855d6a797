"""Shared contexts, the sampled softmax and a share of batch attention keep the loss's meaning."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from kibitz.core import Batch
from kibitz.core.collation import collate
from kibitz.core.recipes import RECIPES
from kibitz.core.word_loss import token_nll, word_nll
from kibitz.training.dataset import CommentDataset, ExampleList
from tests.models.properties import (
    DIMENSIONS,
    MODELS,
    batch_of,
    build,
    means_for_samples,
    random_examples,
    short,
)


def examples_with_shared_contexts():
    first, second, third, _ = random_examples()
    return [
        first,
        replace(first, comment=second.comment, sentiment=1),
        replace(first, frames=first.frames + 1),  # the same text, with another picture
        third,
        replace(third, comment=second.comment),
    ]


@pytest.mark.parametrize("flags", MODELS, ids=short)
def test_sharing_a_context_changes_neither_the_loss_nor_its_gradients(flags):
    _, model, criterion = build(flags)
    model.eval()
    results = []
    for shares in (False, True):
        sample = collate(list(enumerate(examples_with_shared_contexts())), DIMENSIONS, shares)
        model.zero_grad()
        torch.manual_seed(0)
        loss = criterion(model, sample)[0]
        loss.backward()
        results.append([loss, *(p.grad.clone() for p in model.parameters() if p.grad is not None)])
    assert Batch.from_sample(sample).context_index.tolist() == [0, 0, 1, 2, 2]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def test_batch_attention_takes_the_comments_of_its_share_of_the_contexts():
    _, model, _ = build("sotvae_tiny --batch-attention-share 0.3")
    examples = examples_with_shared_contexts()
    output = model(Batch.from_sample(collate(list(enumerate(examples)), DIMENSIONS, True)))
    expected = np.concatenate([each.comment for each in [*examples, *examples[:2]]])
    assert output.words.targets.tolist() == expected.tolist()
    assert output.passes == 7 / 5


@pytest.mark.parametrize(
    "flags",
    [
        "sotvae_tiny --mask-ratio 0 --frame-dropout 0",
        "livebot_s2s_tiny --frame-dropout 0",
        "sarn_tiny",
    ],
)
@torch.no_grad()
def test_the_sampled_softmax_estimates_the_whole_one_in_training_alone(flags):
    batch = batch_of(random_examples()[2:])
    whole, sampled = build(flags)[1], build(f"{flags} --sampled-words 6")[1]
    with means_for_samples():
        draws = [sampled(batch).words for _ in range(60)]
        assert len(draws[0].weight) < DIMENSIONS.vocabulary
        inverse = torch.stack([token_nll(words).exp() for words in draws]).mean(0)
        torch.testing.assert_close(inverse, token_nll(whole(batch).words).exp(), rtol=0.15, atol=0)
        assert word_nll(sampled.eval()(batch).words) == word_nll(whole.eval()(batch).words)


def test_an_epoch_keeps_comments_of_one_context_together_and_serves_each_once():
    contexts = np.repeat(np.arange(50), 8)
    first = random_examples()[0]
    examples = ExampleList([replace(first, context=np.full(3 + c % 2, c + 4)) for c in contexts])
    dataset = CommentDataset(examples, DIMENSIONS, shuffle_seed=1, comments_per_context=4)
    order = dataset.ordered_indices()
    assert sorted(order) == list(range(400))
    assert all(len(set(group)) == 1 for group in contexts[order].reshape(-1, 4))
    assert len(set(contexts[order[:64]])) > 10


@pytest.mark.parametrize("arch", ["matching_transformer_small", "spacefusion_small"])
def test_a_model_that_contrasts_its_rows_shares_no_context(arch):
    assert RECIPES[arch]["comments_per_context"] == 1
