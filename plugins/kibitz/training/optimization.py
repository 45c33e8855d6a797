"""This module registers a fused Adam and two learning-rate schedules with fairseq."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, List  # noqa: UP035  (fairseq knows a list field by this spelling)

import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.adam import FairseqAdam, FairseqAdamConfig
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II

from kibitz.options import checked, option


@dataclass
class FusedAdamConfig(FairseqAdamConfig):
    """`fused_adam` has the same settings as fairseq's `adam`."""


@register_optimizer("fused_adam", dataclass=FusedAdamConfig)
class FusedAdam(FairseqAdam):
    """This is fairseq's Adam, computed by torch's faster fused kernel."""

    def __init__(self, cfg: Any, params: Iterable[torch.nn.Parameter]) -> None:
        FairseqOptimizer.__init__(self, cfg)
        self._optimizer = torch.optim.AdamW(params, fused=True, **self.optimizer_config)

    @property
    def supports_flat_params(self) -> bool:
        return True  # as --fp16 hands them over


@dataclass
class StepDecayConfig(FairseqDataclass):
    """These are the settings of `step_decay`. The defaults are So-TVAE's."""

    decay_after: int = option(4, "epochs at the full learning rate", 0)
    decay_every: int = option(2, "epochs between decays", 1)
    decay_factor: float = option(0.75, "what each decay multiplies the learning rate by", 0, 1)
    lr: List[float] = II("optimization.lr")  # noqa: UP006


@register_lr_scheduler("step_decay", dataclass=StepDecayConfig)
class StepDecay(FairseqLRScheduler):
    """This schedule holds the learning rate at first, then multiplies it every few epochs."""

    def __init__(self, cfg: Any, optimizer: Any) -> None:
        super().__init__(checked(StepDecayConfig, cfg), optimizer)

    def step_begin_epoch(self, epoch: int) -> float:
        decays = max(0, (epoch - 1 - self.cfg.decay_after) // self.cfg.decay_every + 1)
        self.optimizer.set_lr(self.cfg.lr[0] * self.cfg.decay_factor**decays)
        return self.optimizer.get_lr()


@dataclass
class LinearDecayConfig(FairseqDataclass):
    """These are the settings of `linear_decay`."""

    warmup_updates: int = option(200, "updates over which the learning rate rises", 1)
    max_update: int = II("optimization.max_update")
    lr: List[float] = II("optimization.lr")  # noqa: UP006


@register_lr_scheduler("linear_decay", dataclass=LinearDecayConfig)
class LinearDecay(FairseqLRScheduler):
    """This schedule warms up, then falls to 0 at --max-update, or without one as 1 / √updates."""

    def __init__(self, cfg: Any, optimizer: Any) -> None:
        super().__init__(checked(LinearDecayConfig, cfg), optimizer)
        self.step_update(0)

    def step_update(self, num_updates: int) -> float:
        rise, end = (num_updates + 1) / self.cfg.warmup_updates, self.cfg.max_update
        fall = max(end - num_updates, 1) / end if end else rise**-0.5
        self.optimizer.set_lr(self.cfg.lr[0] * min(rise, fall))
        return self.optimizer.get_lr()
