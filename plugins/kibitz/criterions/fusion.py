"""SpaceFusion's loss: reconstruction, and a term that shapes the space of codes."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass
from torch import Tensor

from kibitz.criterions.terms import Term, TermsCriterion
from kibitz.layers.records import Batch, ModelOutput
from kibitz.options import option

_EPSILON = 1e-8  # one post comes with many comments, and a root has no gradient at 0


@dataclass
class FusionConfig(FairseqDataclass):
    fusion_weight: float = option(10.0, "weight of the term that joins and spreads codes", 0)
    fusion_cap: float = option(0.3, "codes are not pushed further apart than this", 0)


@register_criterion("fusion", dataclass=FusionConfig)
class FusionCriterion(TermsCriterion):
    config_class = FusionConfig

    def terms(self, output: ModelOutput, batch: Batch, model: Any) -> dict[str, Term]:
        assert output.codes is not None
        posts, comments = output.codes.post.float(), output.codes.comment.float()
        fusion = _distance(posts, comments).sum() - self._spread(posts) - self._spread(comments)
        return {"fusion": Term(fusion, self.config.fusion_weight * fusion)}

    def _spread(self, codes: Tensor) -> Tensor:
        """Each code's mean capped distance to the others, summed."""
        distances = _distance(codes.unsqueeze(0), codes.unsqueeze(1))
        others = ~torch.eye(len(codes), dtype=torch.bool, device=codes.device)
        return (distances.clamp(max=self.config.fusion_cap) * others).sum() / max(1, len(codes) - 1)


def _distance(first: Tensor, second: Tensor) -> Tensor:
    """The root of the mean square, which does not grow with the size of the codes."""
    return ((first - second).square().mean(-1) + _EPSILON).sqrt()
