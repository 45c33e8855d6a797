"""This module measures how much a model uses its context, its speech and its frames.

An input's gain is the rise in a comment's loss, in nats, when that input is swapped for another
example's. A model that ignores an input gains exactly 0, because every pass draws the same noise.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kibitz.core import Batch, CommentModel, Dimensions
from kibitz.core.collation import batch_in_order
from kibitz.core.stock import as_comment_model
from kibitz.core.word_loss import token_nll
from kibitz.corpus.examples import Example
from kibitz.decoding.likelihood import log_likelihoods
from kibitz.metrics.measure import Measure, ratio_of

CONTEXT_GAIN, SPEECH_GAIN, FRAME_GAIN = GAINS = ("context_gain", "speech_gain", "frame_gain")
_MATCH_SCALE = 10.0  # turns a cosine difference of 0.1, the default margin, into log-odds of 1
_BATCH_SIZE = 128


@dataclass(frozen=True)
class Gain:
    """A Gain holds how much each example's loss rises when one of its inputs is swapped."""

    nats: np.ndarray  # [examples], 0 where it is not measured
    is_measured: np.ndarray  # [examples], false for an example that lacks the input

    def measure(self) -> Measure:
        """Return the mean over the measured examples, in the form that the bootstrap takes."""
        return ratio_of(self.nats, self.is_measured)


def input_gains(
    model: Any, examples: Sequence[Example], dimensions: Dimensions, seed: int
) -> dict[str, Gain]:
    """Return each of the `GAINS`, for any model that the tasks train.

    Every example needs its `comment` and its `group`. A gain is left out unless at least two
    groups have its input. The model's mode and torch's random state are left as they were.
    """
    model = as_comment_model(model)
    groups = np.array([example.group for example in examples])
    if len(np.unique(groups)) < 2:
        return {}
    rng, everyone = np.random.default_rng(seed), np.ones(len(examples), bool)
    partners, decoys = _partners(groups, everyone, rng), _partners(groups, everyone, rng)
    swapped = {
        CONTEXT_GAIN: [
            example.with_comments_of(examples[partner])
            for example, partner in zip(examples, partners, strict=True)
        ]
    }
    has_frames = np.array([each.frames is not None and len(each.frames) > 0 for each in examples])
    first_with_frames = examples[int(has_frames.argmax())]
    several_have_frames = len(np.unique(groups[has_frames])) > 1
    if several_have_frames and _takes_frames(model, first_with_frames, dimensions):
        swapped[FRAME_GAIN] = [
            replace(example, frames=examples[partner].frames)
            for example, partner in zip(examples, _partners(groups, has_frames, rng), strict=True)
        ]
    has_speech = np.array([each.spoken > 0 for each in examples])
    if len(np.unique(groups[has_speech])) > 1:
        swapped[SPEECH_GAIN] = [
            example.with_speech(*examples[partner].speech())
            for example, partner in zip(examples, _partners(groups, has_speech, rng), strict=True)
        ]

    device = next(model.parameters()).device
    nats = {name: np.zeros(len(examples)) for name in swapped}
    with evaluating(model, device):
        for start in range(0, len(examples), _BATCH_SIZE):
            batch_rows, noise_seed = slice(start, start + _BATCH_SIZE), int(rng.integers(2**31))
            own = _with_sentiment(model, batch_in_order(examples[batch_rows], dimensions, device))
            decoy = batch_in_order([examples[at] for at in decoys[batch_rows]], dimensions, device)
            own_loss = _losses(model, own, decoy, noise_seed)
            for name, changed in swapped.items():
                batch = batch_in_order(changed[batch_rows], dimensions, device)
                batch = replace(batch, sentiment=own.sentiment)
                nats[name][batch_rows] = _losses(model, batch, decoy, noise_seed) - own_loss
    measured = {CONTEXT_GAIN: everyone, SPEECH_GAIN: has_speech, FRAME_GAIN: has_frames}
    return {name: Gain(np.where(measured[name], nats[name], 0), measured[name]) for name in nats}


def _takes_frames(model: Any, example: Example, dimensions: Dimensions) -> bool:
    """Tell whether frames reach the loss at all. Models do not declare this.

    A frame of NaN spoils the loss of a model that takes frames, even if its weights ignore them.
    """
    if not dimensions.frames or model.is_wrapper:
        return False
    device = next(model.parameters()).device
    with evaluating(model, device):
        batch = _with_sentiment(model, batch_in_order([example], dimensions, device))
        assert batch.frames is not None
        spoiled = replace(batch, frames=torch.full_like(batch.frames, torch.nan))
        return bool(np.isnan(_losses(model, spoiled, batch, noise_seed=0)).any())


def _partners(groups: np.ndarray, eligible: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw for each eligible example an eligible one of another group. The rest keep their own."""
    rows = np.flatnonzero(eligible)
    rows = rows[groups[rows].argsort(kind="stable")]
    ordered = groups[rows]
    starts = np.searchsorted(ordered, ordered)
    sizes = np.searchsorted(ordered, ordered, side="right") - starts
    places = rng.integers(len(rows) - sizes)  # among the rows outside the example's own group
    partners = np.arange(len(groups))
    partners[rows] = rows[np.where(places < starts, places, places + sizes)]
    return partners


@contextmanager
def evaluating(model: Any, device: torch.device) -> Iterator[None]:
    """Inside this block the model is in evaluation mode, and torch's random state is kept."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad(), torch.random.fork_rng([device] if device.type == "cuda" else []):
            yield
    finally:
        model.train(was_training)


def _with_sentiment(model: Any, batch: Batch) -> Batch:
    """Give each comment the predicted sentiment, if the data lacks the model's classes."""
    if batch.sentiment is not None or not model.takes_sentiment:
        return batch
    return replace(batch, sentiment=model.predict_sentiment(model.encode(batch)).argmax(-1))


def _losses(model: Any, batch: Batch, decoys: Batch, noise_seed: int) -> np.ndarray:
    """Return each comment's loss in nats. Only a model that does not write needs the decoys."""
    torch.default_generator.manual_seed(noise_seed)
    if batch.context.is_cuda:
        torch.cuda.default_generators[batch.context.device.index].manual_seed(noise_seed)
    if model.is_wrapper:
        return _stock_nll(model, batch)
    losses = _negative_elbo(model, batch) if model.writes else _match_loss(model, batch, decoys)
    return losses.double().cpu().numpy()


def _stock_nll(model: Any, batch: Batch) -> np.ndarray:
    assert batch.comment is not None and batch.comment_lengths is not None
    padded = batch.comment.cpu().numpy()
    comments = [row[:length] for row, length in zip(padded, batch.comment_lengths, strict=True)]
    assert batch.previous is not None
    rows, eos = np.arange(len(comments)), int(batch.previous[0, 0])
    return -log_likelihoods(model, model.encode(batch), comments, rows, eos)


def _negative_elbo(model: CommentModel, batch: Batch) -> Tensor:
    """Return each comment's NLL plus every KL, since a prior may depend on the context."""
    output = model(batch)
    kls = (by_comment(each.kl(), batch, each.per_token) for each in output.latents.values())
    return sum(kls, by_comment(token_nll(output.words), batch))


def by_comment(values: Tensor, batch: Batch, per_token: bool = True) -> Tensor:
    """Sum the values of each comment's tokens, of the first pass if the decoder made several."""
    packing = batch.packing()
    return packing.unpack(values[: len(packing.rows), None]).sum((1, 2)) if per_token else values


def _match_loss(model: CommentModel, batch: Batch, decoys: Batch) -> Tensor:
    """Return the logistic loss of choosing the comment over a decoy, by their scores."""
    names = ("comment", "previous", "comment_lengths")
    with_decoys = replace(batch, **{name: getattr(decoys, name) for name in names})
    return F.softplus(_MATCH_SCALE * (model.match(with_decoys) - model.match(batch)).float())
