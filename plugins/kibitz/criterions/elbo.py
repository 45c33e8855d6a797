"""The evidence lower bound, with the extra terms that a model's output offers."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from torch import Tensor

from kibitz.criterions.word_loss import word_nll
from kibitz.layers.gaussians import mix
from kibitz.layers.records import Batch, Latent
from kibitz.options import checked, option

_ACTIVE_VARIANCE = 0.01
_COUNTS = ("ntokens", "nsentences", "sample_size")


@dataclass
class ElboConfig(FairseqDataclass):
    kl_weight: float = option(1.0, "weight of the KL term (So-TVAE's β)", 0)
    kl_floor: float = option(0.0, "nats of mean KL per comment that cost nothing (free bits)", 0)
    sentiment_weight: float = option(0.3, "weight of the sentiment predictor's loss (γ)", 0)


@register_criterion("elbo", dataclass=ElboConfig)
class ElboCriterion(FairseqCriterion):
    """So-TVAE's Eq. 21. Every term is summed over a comment, and logged in nats per comment."""

    def __init__(self, cfg: Any, task: Any) -> None:
        super().__init__(task)
        self.config: ElboConfig = checked(ElboConfig, cfg)

    def forward(
        self, model: Any, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        config, batch = self.config, Batch.from_sample(sample)
        comments = len(batch.context)
        output = model(batch)

        terms = {"reconstruction": word_nll(output.words) / output.passes}
        loss = terms["reconstruction"]
        for name, latent in output.latents.items():
            terms[name] = _kl(latent)
            terms[name.replace("kl", "active_units", 1)] = _active_units(latent) * comments
            loss = loss + config.kl_weight * terms[name].clamp(min=config.kl_floor * comments)
        if output.sentiment_logits is not None:
            assert batch.sentiment is not None
            logits = output.sentiment_logits.float()
            terms["sentiment"] = F.cross_entropy(logits, batch.sentiment, reduction="sum")
            loss = loss + config.sentiment_weight * terms["sentiment"]

        log = {name: term.detach() for name, term in {"loss": loss, **terms}.items()}
        counts = dict(zip(_COUNTS, (sample["ntokens"], comments, comments), strict=True))
        return loss, comments, log | counts

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        totals: dict[str, Any] = defaultdict(int)
        for log in logging_outputs:
            for name, value in log.items():
                totals[name] += value
        tokens, comments, _ = (totals.pop(name) for name in _COUNTS)
        for name, total in totals.items():
            metrics.log_scalar(name, total / comments, comments, round=3)
        # As in fairseq's own criterions, this one is in bits per token.
        metrics.log_scalar(
            "nll_loss", totals["reconstruction"] / tokens / math.log(2), tokens, round=3
        )

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def _kl(latent: Latent) -> Tensor:
    """Eq. 19, with each component weighted by the sentiment vector."""
    kl = latent.posterior.kl(latent.prior)
    return (kl if latent.weights is None else kl * latent.weights).sum()


def _active_units(latent: Latent) -> Tensor:
    """How many dimensions of the posterior mean move from one comment to another."""
    offsets = latent.posterior.offset_from(latent.prior).detach()
    if latent.weights is not None:
        offsets = mix(offsets, latent.weights)
    return (offsets.var(0, correction=0) > _ACTIVE_VARIANCE).sum().float()
