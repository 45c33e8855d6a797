"""What the plain references share. They use a fast model's weights, and none of its shortcuts."""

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
    """It takes a row for each comment, so a context is encoded again for each of its comments."""

    def loss(self, batch: Batch, weights: Any) -> Tensor:
        """`weights` is the criterion's config."""
        raise NotImplementedError

    def log_likelihoods(self, batch: Batch) -> Tensor:
        """[rows], at the priors' means."""
        raise NotImplementedError

    def generate(self, batch: Batch, steps: int) -> Tensor:
        """[rows, steps], greedily. Every row goes on until the longest has ended."""
        raise NotImplementedError


class PlainCriterion(FairseqCriterion):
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
    lengths = {"context": CONTEXT_TOKENS, "previous": COMMENT_TOKENS, "comment": COMMENT_TOKENS}
    longer: dict[str, Any] = {
        name: F.pad(tokens, (0, max(0, length - tokens.shape[1])), value=PAD)
        for name, length in lengths.items()
        if (tokens := getattr(batch, name)) is not None
    }
    return replace(batch, **longer)


def openings(batch: Batch, length: int) -> Tensor:
    """[rows, length], with nothing written yet."""
    return F.pad(torch.full_like(batch.context[:, :1], EOS), (0, length - 1), value=PAD)


def token_losses(logits: Tensor, targets: Tensor) -> Tensor:
    """Of the shape of `targets`, with 0 on padding."""
    losses = F.cross_entropy(
        logits.flatten(0, -2), targets.flatten(), ignore_index=PAD, reduction="none"
    )
    return losses.view(targets.shape)


def gaussian_kl(posterior: tuple[Tensor, ...], prior: tuple[Tensor, ...]) -> Tensor:
    """Each is a mean and a log-variance. Summed over the last axis."""
    normals = [
        torch.distributions.Normal(mean, (log_variance / 2).exp())
        for mean, log_variance in (posterior, prior)
    ]
    return torch.distributions.kl_divergence(*normals).sum(-1)
