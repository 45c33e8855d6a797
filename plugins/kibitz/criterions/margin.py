"""The Matching Transformer's loss: a true comment should outscore a decoy by a margin."""

from dataclasses import dataclass
from typing import Any

from fairseq.criterions import register_criterion
from fairseq.dataclass import FairseqDataclass

from kibitz.criterions.terms import Term, TermsCriterion
from kibitz.layers.records import Batch, ModelOutput
from kibitz.options import option


@dataclass
class MarginConfig(FairseqDataclass):
    margin: float = option(0.1, "by how much a true comment's cosine should pass a decoy's", 0, 2)


@register_criterion("margin", dataclass=MarginConfig)
class MarginCriterion(TermsCriterion):
    config_class = MarginConfig

    def terms(self, output: ModelOutput, batch: Batch, model: Any) -> dict[str, Term]:
        assert output.matches is not None
        true, decoy = output.matches.unbind(1)
        hinge = (self.config.margin - true + decoy).relu().sum()
        return {"hinge": Term(hinge, hinge), "accuracy": Term((true > decoy).sum())}
