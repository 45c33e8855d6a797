"""MML-CG's loss: generation, and a guess at which of two clips came first."""

from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass

from kibitz.criterions.terms import Term, TermsCriterion
from kibitz.layers.records import Batch, ModelOutput
from kibitz.options import option


@dataclass
class ClipOrderConfig(FairseqDataclass):
    order_weight: float = option(0.3, "the order's share of the loss; words have the rest", 0, 1)


@register_criterion("clip_order", dataclass=ClipOrderConfig)
class ClipOrderCriterion(TermsCriterion):
    config_class = ClipOrderConfig

    def reconstruction_weight(self) -> float:
        return 1 - self.config.order_weight

    def terms(self, output: ModelOutput, batch: Batch, model: Any) -> dict[str, Term]:
        assert output.order is not None
        order = output.order
        nll = F.binary_cross_entropy_with_logits(
            order.logits.float(),
            order.first_is_earlier.float(),
            order.asked.float(),
            reduction="sum",
        )
        return {"order": Term(nll, self.config.order_weight * nll)}
