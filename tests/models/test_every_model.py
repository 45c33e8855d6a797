"""These tests state the properties that every model must have."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from kibitz.core import Draw
from kibitz.core.noise import Noise
from kibitz.core.precision import bfloat16_autocast, reduced
from kibitz.core.word_loss import token_nll
from kibitz.text.vocabulary import EOS, PAD
from kibitz.training.video_commenting import VideoCommentingTask
from tests.models.properties import (
    DIMENSIONS,
    MODELS,
    OWN_MODELS,
    WRITERS,
    batch_of,
    build,
    logits_step_by_step,
    means_for_samples,
    random_examples,
    sample_of,
    short,
)

every_model = pytest.mark.parametrize("flags", MODELS, ids=short)
every_writer = pytest.mark.parametrize("flags", WRITERS, ids=short)
every_own_model = pytest.mark.parametrize("flags", OWN_MODELS, ids=short)


def scores(model, batch):
    """Return each token's loss (at inference, of the first pass), or each comment's match."""
    torch.manual_seed(0)
    if not model.writes:
        return model.match(batch)
    with means_for_samples():
        output = model(batch)
    return token_nll(output.words).chunk(1 if model.training else int(output.passes))[0]


def first_state(model, batch, temperature=1.0):
    return model.draw(
        model.encode(batch), Draw(Noise(torch.arange(4)), temperature, batch.sentiment)
    )


@every_model
@pytest.mark.parametrize("training", [False, True])
def test_padding_changes_nothing(flags, training):
    model, batch = build(flags)[1].train(training), batch_of(random_examples())
    names = ["previous", "comment", *([] if "base-arch lstm" in flags else ["context", "ages"])]
    longer = {name: F.pad(getattr(batch, name), (0, 3), value=PAD) for name in names}
    frames = torch.where(batch.has_frame.unsqueeze(-1), batch.frames, 9.0)
    torch.testing.assert_close(
        scores(model, replace(batch, frames=frames, **longer)), scores(model, batch)
    )


@every_own_model
def test_padding_is_ignored_under_other_special_ids(flags, monkeypatch):
    dimensions = replace(DIMENSIONS, pad=28, eos=29, separator=29, timed=True)
    monkeypatch.setattr(VideoCommentingTask, "dimensions", dimensions)
    model, ids = build(flags)[1].eval(), np.arange(30)
    ids[[PAD, EOS, 28, 29]] = [28, 29, PAD, EOS]  # the usual ids become ordinary words
    examples = [
        replace(each, context=ids[each.context], comment=ids[each.comment])
        for each in random_examples()
    ]

    def losses(some):
        batch = batch_of(some, dimensions)
        with means_for_samples():
            terms = model(batch).terms
        # The other criterions' terms compare a batch's rows, or draw at random.
        totals = [term.total() for term in terms.values() if model.criterion == "elbo"]
        return scores(model, batch), torch.tensor(totals)

    unpadded, totals = zip(*(losses([example]) for example in examples), strict=True)
    torch.testing.assert_close(losses(examples), (torch.cat(unpadded), sum(totals)))


@every_model
def test_a_neighbour_changes_nothing_at_inference(flags):
    model, examples = build(flags)[1].eval(), random_examples()
    alone = torch.cat([scores(model, batch_of([example])) for example in examples])
    torch.testing.assert_close(alone, scores(model, batch_of(examples)))


@every_writer
def test_step_by_step_decoding_equals_the_full_pass(flags):
    model, batch = build(flags)[1].eval(), batch_of(random_examples())
    for name, module in model.named_modules():  # make each posterior equal its prior
        if name.endswith("mixture.heads"):
            torch.nn.init.zeros_(module.weight)
        elif hasattr(module, "guess"):
            width = module.prior[0].in_features
            module.posterior.forward = lambda both, m=module, w=width: m.prior(both[:, :w])
    with torch.no_grad():
        steps = logits_step_by_step(model, first_state(model, batch, 0), batch.previous)
    losses = F.cross_entropy(steps.transpose(1, 2), batch.comment, reduction="none")
    torch.testing.assert_close(losses[batch.comment != PAD], scores(model, batch))


@every_writer
def test_latents_and_states_follow_a_reordering_of_the_rows(flags):
    model, batch = build(flags)[1].eval(), batch_of(random_examples())
    expected = logits_step_by_step(model, first_state(model, batch), batch.previous)

    state, rows = first_state(model, batch), torch.arange(4)
    for position, order in enumerate([[3, 1, 1, 0, 2], [4, 0, 2], [1, 1, 0, 2], [2, 3]]):
        state, rows = state.select(torch.tensor(order)), rows[order]
        found, state = model.step(state, batch.previous[rows, position])
        is_token = batch.previous[rows, position] != PAD
        torch.testing.assert_close(found[is_token], expected[rows, position][is_token])


@every_model
def test_every_parameter_gets_a_gradient(flags):
    _, model, criterion = build(flags)
    criterion.config.kl_floor = 0  # a KL below its floor teaches the prior nothing
    criterion(model, sample_of(random_examples()))[0].backward()
    assert [n for n, p in model.named_parameters() if p.grad is None] == []
    # A bias on fairseq's attention keys shifts all scores alike.
    dead = [n for n, p in model.named_parameters() if not p.grad.any() and "k_proj.bias" not in n]
    assert dead == []


@every_model
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_gives_the_loss_of_fp32(flags, dtype):
    """float16 converts the whole model, as --fp16 does. bfloat16 uses autocast."""
    _, model, criterion = build(flags)
    losses = []
    for half in (False, True):
        model = model.half() if half and dtype == torch.float16 else model
        torch.manual_seed(0)
        is_autocast = half and dtype == torch.bfloat16
        precision = bfloat16_autocast(torch.device("cpu")) if is_autocast else nullcontext()
        with means_for_samples(), precision:
            losses.append(criterion(model, sample_of(random_examples()))[0])
    losses[1].backward()
    assert losses[1].dtype == torch.float32
    torch.testing.assert_close(*losses, rtol=0.02, atol=0.02)
    assert all(each.grad.isfinite().all() for each in model.parameters())


@every_model
def test_extreme_values_stay_finite_in_float16(flags):
    """The frames are huge, the words near-certain, and the variances far outside fp16."""
    _, model, criterion = build(flags)
    for name, parameter in model.named_parameters():
        if name.startswith("output.") or ".heads." in name or ".posterior.2" in name:
            parameter.data *= 300
    examples = [replace(each, frames=each.frames * 100) for each in random_examples()]
    assert criterion(model.half(), sample_of(examples))[0].isfinite()


@every_writer
@pytest.mark.parametrize(("precision", "error"), [("bf16", 0.05), ("fp16", 0.02), ("int8", 0.2)])
@torch.no_grad()
def test_reduced_precision_gives_nearly_the_same_words(flags, precision, error):
    model, batch = build(flags)[1].eval(), batch_of(random_examples())
    exact, rounded = (
        logits_step_by_step(each, first_state(each, batch), batch.previous).float().log_softmax(-1)
        for each in (model, reduced(model, precision))
    )
    assert 0 < (exact - rounded).abs().max() < error  # int8's allows for AVX2's 7-bit weights
