from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from kibitz.core import Batch
from kibitz.errors import KibitzError
from kibitz.models.sotvae import SoTVAE, SoTVAEConfig
from kibitz.training.criterions import ElboCriterion
from tests.models.properties import (
    DIMENSIONS,
    TASK,
    batch_of,
    means_for_samples,
    random_examples,
    sample_of,
    task_on,
)

CONFIG = SoTVAEConfig(
    embed_dim=16,
    ffn_dim=24,
    attention_heads=2,
    decoder_layers=2,
    coattention_layers=2,
    predictor_dim=8,
    latent_dim=4,
    dropout=0.0,
)


def build(dimensions=DIMENSIONS, **changes):
    torch.manual_seed(0)
    return SoTVAE(replace(CONFIG, **changes), dimensions)


def outputs(model, batch):
    with means_for_samples():
        output = model(batch)
    predicted = model.predict_sentiment(model.encode(batch))
    return output.words.logits(), output.latents["kl"].posterior.mean, predicted


@pytest.mark.parametrize("frames", [0, 1, 3])
@pytest.mark.parametrize("batch_attention", ["full", "off"])
def test_only_the_modules_in_use_are_built(frames, batch_attention):
    dimensions = replace(DIMENSIONS, frames=frames)
    model = build(dimensions, batch_attention=batch_attention)
    examples = [replace(each, frames=each.frames[:frames]) for each in random_examples()]
    loss, _, _ = ElboCriterion({}, TASK)(model, sample_of(examples, dimensions))
    loss.backward()
    dead = [n for n, p in model.named_parameters() if p.grad is None or p.grad.abs().max() < 1e-7]
    assert dead == []


def test_batch_attention_adds_a_second_pass_in_training_only():
    model, batch = build(mask_ratio=0), batch_of(random_examples())
    backbone, auxiliary = outputs(model.train(), batch)[0].chunk(2)
    torch.testing.assert_close(backbone, outputs(model.eval(), batch)[0])
    assert not torch.allclose(backbone, auxiliary, atol=1e-3)


@pytest.mark.parametrize(("ratio", "training", "share"), [(0.3, True, 0.3), (0.3, False, 0)])
def test_the_mask_takes_its_share_of_the_latent_from_the_prior(ratio, training, share):
    model = build(mask_ratio=ratio, latent_dim=1000).train(training)
    batch, seen = batch_of(random_examples()), []
    encoding = model.diversity.latent_encoding
    encoding.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    outputs(model, batch)
    from_prior = seen[0] == model.diversity.mixture.means[batch.sentiment] / CONFIG.prior_std
    assert from_prior.float().mean() == pytest.approx(share, abs=0.03)


@pytest.mark.parametrize("change", [{"mask_ratio": 1.5}, {"attention_heads": 3}, {"latent_dim": 0}])
def test_a_config_checks_itself(change):
    with pytest.raises(KibitzError, match=next(iter(change)).replace("_", "-")):
        replace(CONFIG, **change)


@pytest.mark.parametrize("shuffled", ["frames", "context", "sentiment"])
def test_the_trained_model_uses_each_input(demo, commenter, shuffled):
    task = task_on(demo.data, commenter)
    task.load_dataset("test")
    dataset = task.dataset("test")
    batch = Batch.from_sample(dataset.collater([dataset[i] for i in dataset.served]))

    def nats_per_comment(batch):
        torch.manual_seed(0)
        words = commenter.model(batch).words
        return F.cross_entropy(words.logits(), words.targets, reduction="sum") / len(batch.context)

    order = torch.randperm(len(batch.context), generator=torch.Generator().manual_seed(0))
    mixed_up = replace(batch, **{shuffled: getattr(batch, shuffled)[order]})
    assert nats_per_comment(mixed_up) > nats_per_comment(batch) + 2


def test_encoding_a_few_rows_at_a_time_changes_nothing(monkeypatch):
    model, batch = build().eval(), batch_of(random_examples())
    together = model.encode(batch)
    monkeypatch.setattr("kibitz.models.sotvae.network._ROWS_AT_ONCE", 3)
    torch.testing.assert_close(vars(model.encode(batch)), vars(together))
