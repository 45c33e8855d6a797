"""The evidence lower bound, with the extra terms that a model's output offers."""

from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from torch import Tensor

from kibitz.criterions.terms import Term, TermsCriterion
from kibitz.criterions.word_loss import word_nll
from kibitz.layers.records import Batch, ModelOutput, WordScores
from kibitz.options import option
from kibitz.text.vocabulary import PAD


@dataclass
class ElboConfig(FairseqDataclass):
    kl_weight: float = option(1.0, "weight of the KL terms (So-TVAE's β)", 0)
    kl_floor: float = option(0.0, "nats of mean KL per comment that cost nothing (free bits)", 0)
    kl_warmup_updates: int = option(0, "updates over which the KL's weight rises from 0", 0)
    sentiment_weight: float = option(0.3, "weight of the sentiment predictor (So-TVAE's γ)", 0)
    pace_weight: float = option(0.3, "weight of the prediction of comments a second", 0)
    bow_weight: float = option(0.3, "weight of the bag-of-words loss (SARN's α)", 0)
    aux_weight: float = option(0.05, "weight of the auxiliary path (SARN's β)", 0)


@register_criterion("elbo", dataclass=ElboConfig)
class ElboCriterion(TermsCriterion):
    """So-TVAE's Eq. 21 and SARN's Eq. 16, in nats."""

    config_class = ElboConfig

    def terms(self, output: ModelOutput, batch: Batch, model: Any) -> dict[str, Term]:
        config, comments, terms = self.config, len(batch.context), {}
        kl_weight = config.kl_weight
        # Validation takes the full weight, so that its losses compare from first to last.
        if config.kl_warmup_updates and model.training:
            kl_weight *= min(1, model.num_updates / config.kl_warmup_updates)
            terms["kl_weight"] = Term(kl_weight * comments)
        for name, latent in output.latents.items():
            kl = latent.kl().sum()
            terms[name] = Term(kl, kl_weight * kl.clamp(min=config.kl_floor * comments))
            terms["active_units" + name.removeprefix("kl")] = Term(latent.active_units() * comments)

        for name in ("sentiment", "comment_sentiment"):
            logits = getattr(output, f"{name}_logits")
            if logits is not None and batch.sentiment is not None:
                nll = F.cross_entropy(logits.float(), batch.sentiment, reduction="sum")
                terms[name] = Term(nll, config.sentiment_weight * nll)
        if output.pace is not None and batch.following is not None:
            nll = _geometric_nll(output.pace.float(), batch.following)
            terms["pace"] = Term(nll, config.pace_weight * nll)
        if output.bag_of_words is not None:
            nll = _bag_nll(output.bag_of_words)
            terms["bag_of_words"] = Term(nll, config.bow_weight * nll)
        if output.auxiliary is not None:
            nll = word_nll(output.auxiliary)
            terms["auxiliary"] = Term(nll, config.aux_weight * nll)
        return terms


def _geometric_nll(log_means: Tensor, counts: Tensor) -> Tensor:
    """Comments come in bursts, which a Poisson loss would let outweigh everything else."""
    return ((counts + 1) * F.softplus(log_means) - counts * log_means).sum()


def _bag_nll(bag: WordScores) -> Tensor:
    log_probs = bag.logits().float().log_softmax(-1).gather(1, bag.targets)
    return -log_probs.masked_fill(bag.targets == PAD, 0).sum()
