"""The properties that every model with latents holds."""

import sys
from dataclasses import replace
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

import kibitz.plugins  # noqa: F401
from kibitz.corpus.profile import Profile
from kibitz.layers.draw import Draw
from kibitz.layers.noise import Noise
from kibitz.tasks.video_commenting import VideoCommentingTask
from kibitz.text import TOKENIZERS, Vocabulary
from kibitz.text.vocabulary import PAD
from tests.commands import TINY_STOCK
from tests.models.properties import (
    batch_of,
    logits_step_by_step,
    means_for_samples,
    random_examples,
    sample_of,
)

MODELS = [
    "sotvae_tiny --mask-ratio 0 --frame-dropout 0 --decoder-layers 2 --coattention-layers 2",
    "sarn_tiny",
    "sarn_tiny --attention additive",
    "vrnn_tiny",
    "cvrnn_tiny",
    "spacefusion_tiny --code-noise 0",
    f"latent_seq2seq --latent-prior mixture --base-arch {TINY_STOCK['transformer']}",
    f"latent_seq2seq --base-arch {TINY_STOCK['lstm']}",
]


@pytest.fixture(params=MODELS, ids=lambda flags: flags[:48])
def built(request):
    with mock.patch.object(sys, "argv", ["train", "data", "--arch", *request.param.split()]):
        cfg = convert_namespace_to_omegaconf(
            options.parse_args_and_arch(options.get_training_parser())
        )
    vocabulary = Vocabulary.most_common(
        TOKENIZERS["space"](), dict.fromkeys(map(str, range(25)), 1), 30
    )
    task = VideoCommentingTask(
        {"frames": 3}, Profile("video_commenting", vocabulary, tuple("abc"), "x", 6)
    )
    torch.manual_seed(0)
    return task.build_model(cfg.model), task.build_criterion(cfg.criterion)


def logits(model, batch):
    """Of the first pass, or of all in training."""
    torch.manual_seed(0)
    with means_for_samples():
        output = model(batch)
    return output.words.logits().chunk(1 if model.training else output.passes)[0]


@pytest.mark.parametrize("training", [False, True])
def test_padding_changes_nothing(built, training):
    model, batch = built[0].train(training), batch_of(random_examples())
    names = (
        ("previous", "comment") if "LSTMModel" in str(model) else ("context", "previous", "comment")
    )
    longer = {name: F.pad(getattr(batch, name), (0, 3), value=PAD) for name in names}
    frames = torch.where(batch.has_frame.unsqueeze(-1), batch.frames, 9.0)
    torch.testing.assert_close(
        logits(model, replace(batch, frames=frames, **longer)), logits(model, batch)
    )


def test_a_neighbour_changes_nothing_at_inference(built):
    model, examples = built[0].eval(), random_examples()
    alone = torch.cat([logits(model, batch_of([example])) for example in examples])
    torch.testing.assert_close(alone, logits(model, batch_of(examples)))


def test_step_by_step_decoding_equals_the_full_pass(built):
    model, batch = built[0].eval(), batch_of(random_examples())
    for name, module in model.named_modules():  # make each posterior equal its prior
        if name.endswith("mixture.heads"):
            torch.nn.init.zeros_(module.weight)
        elif hasattr(module, "guess"):
            width = module.prior[0].in_features
            module.posterior.forward = lambda both, m=module, w=width: m.prior(both[:, :w])
    draw = Draw(Noise(torch.arange(4)), temperature=0, sentiment=batch.sentiment)
    steps = logits_step_by_step(model, model.draw(model.encode(batch), draw), batch.previous)
    torch.testing.assert_close(steps[batch.comment != PAD], logits(model, batch))


def test_latents_and_states_follow_a_reordering_of_the_rows(built):
    model, batch = built[0].eval(), batch_of(random_examples())
    draw = Draw(Noise(torch.arange(4)), sentiment=batch.sentiment)
    expected = logits_step_by_step(model, model.draw(model.encode(batch), draw), batch.previous)

    state, rows = model.draw(model.encode(batch), draw), torch.arange(4)
    for position, order in enumerate([[3, 1, 1, 0, 2], [4, 0, 2], [1, 1, 0, 2], [2, 3]]):
        state, rows = state.select(torch.tensor(order)), rows[order]
        found, state = model.step(state, batch.previous[rows, position])
        real = batch.previous[rows, position] != PAD
        torch.testing.assert_close(found[real], expected[rows, position][real])


def test_every_parameter_gets_a_gradient(built):
    model, criterion = built
    model.set_num_updates(10)
    criterion(model, sample_of(random_examples()))[0].backward()
    assert [n for n, p in model.named_parameters() if p.grad is None] == []
    # A bias on fairseq's attention keys shifts all scores alike.
    dead = [n for n, p in model.named_parameters() if not p.grad.any() and "k_proj.bias" not in n]
    assert dead == []
