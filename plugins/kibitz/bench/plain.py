"""This module holds what the plain references share.

A plain reference is a slow, direct version of a model. It uses the weights of the fast model and
none of its shortcuts, so it serves as a baseline for speed and as a check in the tests.
"""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.criterions import FairseqCriterion
from fairseq.logging import metrics
from fairseq.models import BaseFairseqModel
from torch import Tensor

from kibitz.core import Batch
from kibitz.text.vocabulary import EOS, PAD

CONTEXT_TOKENS, COMMENT_TOKENS = 100, 20


class Plain(BaseFairseqModel):
    """This is a plain reference's interface. Each comment has a row, and a copy of its context."""

    def __init__(self, fast: Any) -> None:
        super().__init__()
        self.fast = fast

    def loss(self, batch: Batch, weights: Any) -> Tensor:
        """Return the batch's summed loss. `weights` is the criterion's config."""
        raise NotImplementedError

    def log_likelihoods(self, batch: Batch) -> Tensor:
        """Return each comment's log-likelihood, [rows], with the latents at the priors' means."""
        raise NotImplementedError

    def generate(self, batch: Batch, steps: int) -> Tensor:
        """Decode [rows, steps] tokens greedily. Every row goes on until the longest has ended."""
        raise NotImplementedError


class PlainCriterion(FairseqCriterion):
    """This criterion lets fairseq's trainer train a plain reference with its own `loss`."""

    def __init__(self, task: Any, weights: Any) -> None:
        super().__init__(task)
        self._weights = weights

    def forward(self, model: Plain, sample: dict[str, Any]) -> tuple[Tensor, int, dict[str, Any]]:
        loss, comments = model.loss(Batch.from_sample(sample), self._weights), sample["nsentences"]
        counts = {key: sample[key] for key in ("ntokens", "nsentences")}
        return loss, comments, counts | {"loss": loss.detach()}

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        metrics.log_scalar("loss", sum(log["loss"] for log in logging_outputs))


def padded(batch: Batch) -> Batch:
    def pad(tokens: Tensor | None, length: int) -> Any:
        if tokens is None:
            return None
        return F.pad(tokens, (0, max(0, length - tokens.shape[1])), value=PAD)

    previous, comment = (pad(each, COMMENT_TOKENS) for each in (batch.previous, batch.comment))
    context = pad(batch.context, CONTEXT_TOKENS)
    return replace(batch, context=context, previous=previous, comment=comment)


def start_ids(batch: Batch, length: int) -> Tensor:
    """Return the decoder's first input, [rows, length]: the start token, then padding."""
    return F.pad(torch.full_like(batch.context[:, :1], EOS), (0, length - 1), value=PAD)


def token_losses(logits: Tensor, targets: Tensor) -> Tensor:
    """Return each token's cross-entropy, in the shape of `targets`, with 0 on padding."""
    rows, flat = logits.flatten(0, -2), targets.flatten()
    return F.cross_entropy(rows, flat, ignore_index=PAD, reduction="none").view(targets.shape)


def gaussian_kl(posterior: tuple[Tensor, ...], prior: tuple[Tensor, ...]) -> Tensor:
    """Return the KL of two (mean, log-variance) pairs, summed over the last axis."""
    normals = [
        torch.distributions.Normal(mean, (log_variance / 2).exp())
        for mean, log_variance in (posterior, prior)
    ]
    return torch.distributions.kl_divergence(*normals).sum(-1)
