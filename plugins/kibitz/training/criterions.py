"""Our criterions weigh and add the terms that a model returns. They differ only in their flags."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, ClassVar

from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from torch import Tensor, nn

from kibitz.core import Batch, CommentModel, ModelOutput
from kibitz.core.word_loss import word_nll
from kibitz.errors import KibitzError
from kibitz.options import checked, option

_COUNTS = ("ntokens", "nsentences", "sample_size")

Log = dict[str, Tensor | float]  # each value is a sum over the batch


class TermsCriterion(FairseqCriterion):
    """This criterion adds a model's named terms to its reconstruction loss, and logs each."""

    config_class: ClassVar[type[FairseqDataclass]]

    def __init__(self, cfg: Any, task: Any) -> None:
        super().__init__(task)
        self.config = checked(self.config_class, cfg)

    @classmethod
    def build_criterion(cls, cfg: Any, task: Any) -> "TermsCriterion":
        if not hasattr(task, "dimensions"):
            raise KibitzError(f"--criterion {cfg._name} needs a model and a task of Kibitz's")
        return cls(cfg, task)

    def reconstruction_weight(self) -> float:
        return 1.0

    def forward(
        self, model: nn.Module, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, Log]:
        batch = Batch.from_sample(sample)
        comments = len(batch.context)

        # torch's DDP looks for unused parameters behind what `forward` returns, but the output
        # layer and a model's own terms are applied later. With this hook, it sees the loss itself.
        def to_losses(network: CommentModel, _: Any, output: ModelOutput) -> Log:
            return self.losses(output, comments, network)

        with model.register_loss_hook(to_losses):  # type: ignore[operator]
            losses = model(batch)
        log = {name: v.detach() if isinstance(v, Tensor) else v for name, v in losses.items()}
        counts = dict(zip(_COUNTS, (sample["ntokens"], comments, comments), strict=True))
        return losses["loss"], comments, log | counts

    def losses(self, output: ModelOutput, comments: int, model: CommentModel) -> Log:
        """Return the weighted sum as `loss`, and each term without its weight."""
        log: Log = {"loss": 0.0}
        if output.words is not None:
            log["reconstruction"] = word_nll(output.words) / output.passes
            log["loss"] = self.reconstruction_weight() * log["reconstruction"]
        for name, term in output.terms.items():
            weight = term.weight
            weight = getattr(self.config, weight) if isinstance(weight, str) else weight
            log[name] = term.total(*(getattr(self.config, each) for each in term.settings))
            log["loss"] = log["loss"] + weight * log[name]
        return log

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        totals: dict[str, Any] = defaultdict(int)
        for log in logging_outputs:
            for name, value in log.items():
                totals[name] += value
        tokens, comments, _ = (totals.pop(name) for name in _COUNTS)
        for name, total in totals.items():
            metrics.log_scalar(name, total / comments, comments, round=3)
        if "reconstruction" in totals:  # as in fairseq's own criterions, in bits per token
            bits = totals["reconstruction"] / tokens / math.log(2)
            metrics.log_scalar("nll_loss", bits, tokens, round=3)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


@dataclass
class ElboConfig(FairseqDataclass):
    """These settings weigh the terms of the criterion `elbo`."""

    kl_weight: float = option(1.0, "weight of the KL terms (So-TVAE's β)", 0)
    kl_floor: float = option(0.0, "nats of mean KL per comment that cost nothing (free bits)", 0)
    kl_warmup_updates: int = option(0, "updates over which the KL's weight rises from 0", 0)
    sentiment_weight: float = option(0.3, "weight of the sentiment predictor (So-TVAE's γ)", 0)
    pace_weight: float = option(0.3, "weight of the prediction of comments a second", 0)
    bow_weight: float = option(0.3, "weight of the bag-of-words loss (SARN's α)", 0)
    aux_weight: float = option(0.05, "weight of the auxiliary path (SARN's β)", 0)


@register_criterion("elbo", dataclass=ElboConfig)
class ElboCriterion(TermsCriterion):
    """This criterion also adds the KL of each latent: So-TVAE's Eq. 21 and SARN's Eq. 16, in nats.

    Its reconstruction and KL terms are the lower bound: So-TVAE's Eq. 17 and 18, and SARN's Eq. 11,
    which Eq. 13 estimates from one sample.
    """

    config_class = ElboConfig

    def losses(self, output: ModelOutput, comments: int, model: CommentModel) -> Log:
        log, config = super().losses(output, comments, model), self.config
        # Validation reports the lower bound itself. A floor acts on a batch's mean, so it would
        # depend on the batch size; without it, a weight above 1 would favour an unused latent.
        weight, floor = (config.kl_weight, config.kl_floor * comments) if model.training else (1, 0)
        if config.kl_warmup_updates and model.training:
            weight *= min(1, model.num_updates / config.kl_warmup_updates)
            log["kl_weight"] = weight * comments
        for name, latent in output.latents.items():
            log[name] = kl = latent.kl().sum()
            log["active_units" + name.removeprefix("kl")] = latent.active_units() * comments
            log["loss"] = log["loss"] + weight * kl.clamp(min=floor)
        return log


@dataclass
class ClipOrderConfig(FairseqDataclass):
    """This is the setting of the criterion `clip_order`."""

    order_weight: float = option(0.3, "the order's share of the loss; words have the rest", 0, 1)


@register_criterion("clip_order", dataclass=ClipOrderConfig)
class ClipOrderCriterion(TermsCriterion):
    """This is the criterion of `mml_cg`, whose two terms share a weight of 1."""

    config_class = ClipOrderConfig

    def reconstruction_weight(self) -> float:
        return 1 - self.config.order_weight


@dataclass
class MarginConfig(FairseqDataclass):
    """This is the setting of the criterion `margin`."""

    margin: float = option(0.1, "by how much a true comment's cosine should exceed a decoy's", 0, 2)


@register_criterion("margin", dataclass=MarginConfig)
class MarginCriterion(TermsCriterion):
    """This is the criterion of `matching_transformer`."""

    config_class = MarginConfig


@dataclass
class FusionConfig(FairseqDataclass):
    """These are the settings of the criterion `fusion`."""

    fusion_weight: float = option(10.0, "weight of the term that joins and spreads codes", 0)
    fusion_cap: float = option(0.3, "codes are not pushed further apart than this", 0)


@register_criterion("fusion", dataclass=FusionConfig)
class FusionCriterion(TermsCriterion):
    """This is the criterion of `spacefusion`."""

    config_class = FusionConfig
