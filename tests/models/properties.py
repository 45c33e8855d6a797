"""This module builds small random batches, and models with their noise switched off."""

import sys
from functools import cache
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from fairseq import options
from fairseq.data import Dictionary
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

import kibitz.plugins  # noqa: F401
from kibitz.core import Batch, Dimensions, Gaussian
from kibitz.core.collation import collate
from kibitz.corpus.examples import Example
from kibitz.corpus.profile import Profile
from kibitz.text import TOKENIZERS, Vocabulary
from kibitz.text.vocabulary import EOS
from kibitz.training.video_commenting import VideoCommentingTask
from tests.commands import TINY_STOCK

DIMENSIONS = Dimensions(vocabulary=30, sentiments=3, frames=3, frame_dim=6)
TASK = SimpleNamespace(target_dictionary=Dictionary())  # all that a criterion asks of a task

WRITERS = [
    "sotvae_tiny --mask-ratio 0 --decoder-layers 2 --coattention-layers 2",
    "sotvae_plus_tiny --mask-ratio 0 --decoder-layers 2",
    "stream_lm_tiny --decoder-layers 2 --marker-dropout 0.2",
    "sarn_tiny",
    "sarn_tiny --attention additive",
    "vrnn_tiny",
    "cvrnn_tiny",
    "spacefusion_tiny --code-noise 0",
    f"latent_seq2seq --latent-prior mixture --base-arch {TINY_STOCK['transformer']}",
    f"latent_seq2seq --base-arch {TINY_STOCK['lstm']}",
    "livebot_s2s_tiny",
    "fusional_rnn_tiny",
    "unified_transformer_tiny",
    "mml_cg_tiny",
    "cmac_s2s_tiny",
    "cmac_transformer_tiny",
]
MODELS = [*WRITERS, "matching_transformer_tiny", "matching_transformer_tiny --audio-dim 2"]
OWN_MODELS = [each for each in MODELS if "base-arch" not in each]  # with no fairseq model inside


def short(flags):
    return flags[:48]


@cache  # parsing takes far longer than building a tiny model
def _configs(flags):
    line = ["train", "data", "--save-dir", "no-run-to-resume", "--arch", *flags.split()]
    with mock.patch.object(sys, "argv", line):
        return convert_namespace_to_omegaconf(
            options.parse_args_and_arch(options.get_training_parser())
        )


def build(flags):
    """Return the task, model and criterion that `fairseq-train --arch FLAGS` would make."""
    cfg = _configs(flags)
    words = dict.fromkeys(map(str, range(25)), 1)
    vocabulary = Vocabulary.most_common(TOKENIZERS["space"](), words, 30)
    profile = Profile("video_commenting", vocabulary, tuple("abc"), "x", 6, timed=True)
    task = VideoCommentingTask({"frames": 3}, profile)
    task.examples = lambda split, every_comment: random_examples()  # for the word vectors
    torch.manual_seed(0)
    model = task.build_model(cfg.model)
    model.set_num_updates(10)
    return task, model, task.build_criterion(cfg.criterion)


def task_on(data, loaded):
    """Return the task that serves a prepared folder of videos to a loaded model."""
    settings = vars(loaded.task.cfg) | {"data": str(data), "seed": 1}
    return VideoCommentingTask(settings, loaded.task.profile)


def random_examples():
    """Return four examples, with the longest context first, as a batch has them."""
    rng = np.random.default_rng(0)
    sizes = [(9, 2, 3), (6, 7, 0), (4, 1, 1), (0, 4, 3)]
    examples = [
        Example(
            context=np.append(rng.integers(4, 30, context), EOS),
            ages=np.arange(context + 1)[::-1] // 3 + 1,
            following=row,
            frames=rng.normal(size=(frames, 6)),
            group=row,
            comment=np.append(rng.integers(4, 30, comment), EOS),
            sentiment=row % 3,
        )
        for row, (context, comment, frames) in enumerate(sizes)
    ]
    examples[0].context[2:4] = examples[0].comment[:2]  # something to copy
    return examples


def sample_of(examples, dimensions=DIMENSIONS):
    return collate(list(enumerate(examples)), dimensions)


def batch_of(examples, dimensions=DIMENSIONS):
    return Batch.from_sample(sample_of(examples, dimensions))


def means_for_samples():
    return mock.patch.object(Gaussian, "sample", lambda self, noise=None: self.mean)


def logits_step_by_step(model, state, previous):
    steps = []
    for tokens in previous.T:
        logits, state = model.step(state, tokens)
        steps.append(logits)
    return torch.stack(steps, 1)
