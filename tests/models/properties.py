"""Small random batches, and models with their noise switched off."""

from unittest import mock

import numpy as np
import torch

from kibitz.corpus.examples import Example
from kibitz.layers.gaussians import Gaussian
from kibitz.layers.records import Batch, Dimensions
from kibitz.tasks.dataset import collate
from kibitz.text.vocabulary import EOS

DIMENSIONS = Dimensions(vocabulary=30, sentiments=3, frames=3, frame_dim=6)


def random_examples():
    """The longest context first, as a batch has them."""
    rng = np.random.default_rng(0)
    sizes = [(9, 2, 3), (6, 7, 0), (4, 1, 1), (0, 4, 3)]
    return [
        Example(
            context=np.append(rng.integers(4, 30, context), EOS),
            frames=rng.normal(size=(frames, 6)),
            group=row,
            comment=np.append(rng.integers(4, 30, comment), EOS),
            sentiment=row % 3,
        )
        for row, (context, comment, frames) in enumerate(sizes)
    ]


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
