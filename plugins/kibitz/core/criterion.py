"""This module holds the base of our criterions: a reconstruction loss plus named terms."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, ClassVar

from fairseq.criterions import FairseqCriterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from torch import Tensor, nn

from kibitz.core.batch import Batch
from kibitz.core.model import CommentModel, ModelOutput
from kibitz.core.word_loss import word_nll
from kibitz.errors import KibitzError
from kibitz.options import checked

_COUNTS = ("ntokens", "nsentences", "sample_size")


@dataclass(frozen=True)
class Term:
    """A Term is one logged value and its part in the loss. Both are sums over the batch."""

    logged: Tensor | float
    cost: Tensor | float = 0.0  # what it adds to the loss


class TermsCriterion(FairseqCriterion):
    """This criterion adds the `terms` of a subclass to the reconstruction loss, and logs each."""

    config_class: ClassVar[type[FairseqDataclass]]

    def __init__(self, cfg: Any, task: Any) -> None:
        super().__init__(task)
        self.config = checked(self.config_class, cfg)

    @classmethod
    def build_criterion(cls, cfg: Any, task: Any) -> "TermsCriterion":
        if not hasattr(task, "dimensions"):
            raise KibitzError(f"--criterion {cfg._name} needs a model and a task of Kibitz's")
        return cls(cfg, task)

    def terms(self, output: ModelOutput, batch: Batch, model: Any) -> dict[str, Term]:
        raise NotImplementedError

    def reconstruction_weight(self) -> float:
        return 1.0

    def forward(
        self, model: Any, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        batch = Batch.from_sample(sample)

        # torch's DDP looks for unused parameters behind what `forward` returns, but the output
        # layer and a model's own terms are applied later. With this hook, it sees the loss itself.
        def to_losses(network: CommentModel, _: Any, output: ModelOutput) -> dict[str, Any]:
            return self._losses(output, batch, network)

        modules = model.modules() if isinstance(model, nn.Module) else ()
        if network := next((each for each in modules if isinstance(each, CommentModel)), None):
            with network.register_forward_hook(to_losses):
                log = model(batch)
        else:
            log = self._losses(model(batch), batch, model)
        comments = len(batch.context)
        counts = dict(zip(_COUNTS, (sample["ntokens"], comments, comments), strict=True))
        return log["loss"], comments, log | counts | {"loss": log["loss"].detach()}

    def _losses(self, output: ModelOutput, batch: Batch, model: Any) -> dict[str, Any]:
        """Return the loss, and each term's value for the log, without a gradient."""
        terms = self.terms(output, batch, model)
        if output.words is not None:
            nll = word_nll(output.words) / output.passes
            terms = {"reconstruction": Term(nll, self.reconstruction_weight() * nll)} | terms
        logged = {name: term.logged for name, term in terms.items()}
        detached = {name: v.detach() if isinstance(v, Tensor) else v for name, v in logged.items()}
        return {"loss": sum(term.cost for term in terms.values())} | detached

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
