"""So-TVAE's learning-rate schedule."""

from dataclasses import dataclass
from typing import Any, List  # noqa: UP035  (fairseq knows a list field by this spelling)

from fairseq.dataclass import FairseqDataclass
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II

from kibitz.options import checked, option


@dataclass
class StepDecayConfig(FairseqDataclass):
    decay_after: int = option(4, "epochs at the full learning rate", 0)
    decay_every: int = option(2, "epochs between decays", 1)
    decay_factor: float = option(0.75, "what each decay multiplies the learning rate by", 0, 1)
    lr: List[float] = II("optimization.lr")  # noqa: UP006


@register_lr_scheduler("step_decay", dataclass=StepDecayConfig)
class StepDecay(FairseqLRScheduler):
    def __init__(self, cfg: Any, optimizer: Any) -> None:
        super().__init__(checked(StepDecayConfig, cfg), optimizer)

    def step_begin_epoch(self, epoch: int) -> float:
        decays = max(0, (epoch - 1 - self.cfg.decay_after) // self.cfg.decay_every + 1)
        self.optimizer.set_lr(self.cfg.lr[0] * self.cfg.decay_factor**decays)
        return self.optimizer.get_lr()
