"""A sequence that is attended to."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Memory:
    states: Tensor  # [batch, length, width]
    real: Tensor  # [batch, length], false on padding

    @classmethod
    def unpadded(cls, states: Tensor) -> "Memory":
        return cls(states, states.new_ones(states.shape[:2], dtype=torch.bool))

    @property
    def visible(self) -> Tensor:
        """[batch, 1, length], the same for every query."""
        return self.real.unsqueeze(1)

    def joined(self, other: "Memory") -> "Memory":
        states = torch.cat([self.states, other.states], 1)
        return Memory(states, torch.cat([self.real, other.real], 1))

    def read(self, queries: Tensor) -> Tensor:
        """Plain attention, with one head and no weights of its own: [batch, queries, width]."""
        scores = queries @ self.states.transpose(1, 2) * queries.shape[-1] ** -0.5
        weights = scores.float().masked_fill(~self.visible, -torch.inf).softmax(-1)
        return weights.to(self.states.dtype) @ self.states

    def mean(self) -> Tensor:
        """[batch, width]"""
        shares = F.normalize(self.real.to(self.states.dtype), p=1, dim=1)
        return (shares.unsqueeze(1) @ self.states)[:, 0]
