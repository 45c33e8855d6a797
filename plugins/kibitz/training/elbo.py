"""The criterion `elbo` is the negative evidence lower bound, plus a model's own loss terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass

from kibitz.core import Batch, LossTerm, ModelOutput
from kibitz.core.criterion import Term, TermsCriterion
from kibitz.models.sarn.loss import latent_terms
from kibitz.models.sotvae.loss import sentiment_terms
from kibitz.models.sotvae_plus.network import pace_terms
from kibitz.options import option


@dataclass
class ElboConfig(FairseqDataclass):
    """These settings weigh the terms of the loss."""

    kl_weight: float = option(1.0, "weight of the KL terms (So-TVAE's β)", 0)
    kl_floor: float = option(0.0, "nats of mean KL per comment that cost nothing (free bits)", 0)
    kl_warmup_updates: int = option(0, "updates over which the KL's weight rises from 0", 0)
    sentiment_weight: float = option(0.3, "weight of the sentiment predictor (So-TVAE's γ)", 0)
    pace_weight: float = option(0.3, "weight of the prediction of comments a second", 0)
    bow_weight: float = option(0.3, "weight of the bag-of-words loss (SARN's α)", 0)
    aux_weight: float = option(0.05, "weight of the auxiliary path (SARN's β)", 0)


@register_criterion("elbo", dataclass=ElboConfig)
class ElboCriterion(TermsCriterion):
    """This criterion computes So-TVAE's Eq. 21 and SARN's Eq. 16, in nats.

    Its reconstruction and KL terms are the lower bound: So-TVAE's Eq. 17 and 18, and SARN's Eq. 11,
    which Eq. 13 estimates from one sample.
    """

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

        own = {**_terms_of_predictions(output, batch, self.padding_idx), **output.terms}
        for name, term in own.items():
            weight = getattr(config, term.weight) if isinstance(term.weight, str) else term.weight
            total = term.total()
            terms[name] = Term(total, weight * total)
        return terms


def _terms_of_predictions(output: ModelOutput, batch: Batch, pad: int) -> Mapping[str, LossTerm]:
    """Return the loss of each prediction that the output holds. Its paper's folder defines it."""
    logits = output.sentiment_logits, output.comment_sentiment_logits
    terms = sentiment_terms(batch, sentiment=logits[0], comment_sentiment=logits[1])
    terms |= pace_terms(batch, output.pace)
    return terms | latent_terms(output.bag_of_words, output.auxiliary, pad)
