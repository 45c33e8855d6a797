"""Each of So-TVAE's ablations changes what it should, and leaves no module unused."""

from dataclasses import replace

import pytest
import torch

from kibitz.core import Draw
from kibitz.core.noise import Noise
from tests.models.properties import batch_of, build, means_for_samples, random_examples, sample_of

BATCH = batch_of(random_examples())
BATCH_ATTENTIONS = ("full", "batchformer", "batchformer_coattention", "batchformer_parallel")


def sotvae(flags):
    return build(f"sotvae_tiny --frame-dropout 0 {flags}")[1:]


def moves(before, after):
    return not torch.allclose(before, after, atol=1e-6)


@pytest.mark.parametrize(
    "flags",
    [
        *(f"--diversity {kind}" for kind in ("gaussian", "sentiment", "off")),
        *(f"--coattention {kind}" for kind in ("coa1", "coa2", "off")),
        *(f"--batch-attention {kind}" for kind in (*BATCH_ATTENTIONS, "off")),
    ],
)
def test_every_parameter_gets_a_gradient(flags):
    model, criterion = sotvae(flags)
    criterion(model, sample_of(random_examples()))[0].backward()
    assert [name for name, each in model.named_parameters() if each.grad is None] == []


@pytest.mark.parametrize(
    ("kind", "by_latent", "by_sentiment"),
    [("full", True, True), ("gaussian", True, False), ("sentiment", False, True), ("off", 0, 0)],
)
def test_what_a_comment_varies_with(kind, by_latent, by_sentiment):
    model = sotvae(f"--diversity {kind}")[0].eval()

    def first_words(key, sentiment):
        draw = Draw(Noise(torch.arange(4) + key), sentiment=torch.full((4,), sentiment))
        return model.step(model.draw(model.encode(BATCH), draw), BATCH.previous[:, 0])[0]

    assert moves(first_words(0, 0), first_words(9, 0)) == by_latent == model.has_latents
    assert moves(first_words(0, 0), first_words(0, 2)) == by_sentiment == model.takes_sentiment


def test_the_gaussian_ablations_prior_is_the_standard_normal():
    prior = sotvae("--diversity gaussian")[0](BATCH).latents["kl"].prior
    assert not prior.mean.any() and not prior.log_variance.any()


@pytest.mark.parametrize(
    ("kind", "frames_read_text", "text_reads_frames"),
    [("full", True, False), ("coa1", False, True), ("coa2", True, True), ("off", False, False)],
)
def test_which_stream_reads_the_other(kind, frames_read_text, text_reads_frames):
    encode = sotvae(f"--coattention {kind}")[0].eval().encode
    other_text = replace(BATCH, context=BATCH.context.where(BATCH.context < 4, 7))
    other_frames = replace(BATCH, frames=-BATCH.frames)
    assert moves(encode(BATCH).frames, encode(other_text).frames) == frames_read_text
    assert moves(encode(BATCH).text, encode(other_frames).text) == text_reads_frames


def test_the_depth_of_co_attention():
    assert len(sotvae("--coattention-layers 4")[0].coattention.frame_layers) == 4


@pytest.mark.parametrize("kind", [*BATCH_ATTENTIONS, "off"])
def test_only_batch_attention_lets_training_see_a_neighbour(kind):
    model = sotvae(f"--batch-attention {kind} --mask-ratio 0")[0]
    context = BATCH.context.clone()
    context[1, :3] = 7
    with means_for_samples():
        outputs = [model(each) for each in (BATCH, replace(BATCH, context=context))]
    firsts = [each.words.features.chunk(int(each.passes))[-1][:3] for each in outputs]
    assert moves(*firsts) == (kind != "off") == (outputs[0].passes == 2)


@pytest.mark.parametrize(
    ("kind", "after_coattention", "crossed"),
    [
        ("full", False, True),
        ("batchformer", True, False),
        ("batchformer_coattention", True, True),
        ("batchformer_parallel", False, False),
    ],
)
def test_where_batch_attention_reads(kind, after_coattention, crossed):
    model = sotvae(f"--batch-attention {kind}")[0]
    given = []
    model.coattention.register_forward_pre_hook(lambda _, arguments: given.extend(arguments))
    model(BATCH)
    streams = given[0]
    pooled = model.batch_attention(streams, model.coattention(streams), BATCH.groups)
    pooled.frames[:, 0].sum().backward()

    def reached(module):
        return any(each.grad is not None for each in module.parameters())

    assert reached(model.coattention) == after_coattention
    assert reached(model.batch_attention.text_layers) == crossed


@pytest.mark.parametrize(("flag", "term"), [("kl-weight", "kl"), ("sentiment-weight", "sentiment")])
def test_beta_and_gamma_weigh_their_terms(flag, term):
    logs = []
    for weight in (0, 3):
        model, criterion = sotvae(f"--kl-floor 0 --{flag} {weight}")
        logs.append(criterion(model, sample_of(random_examples()))[2])
    torch.testing.assert_close(
        logs[1]["loss"] - logs[0]["loss"], 3 * logs[0][term], atol=1e-3, rtol=0
    )
