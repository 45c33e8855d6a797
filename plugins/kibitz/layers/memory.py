"""This module holds a padded sequence of states, and the attention that pools one."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core.matmul import Linear


@dataclass(frozen=True)
class Memory:
    """A Memory is a batch of padded sequences with its mask, for attention to read.

    The name is that of `memory` in torch's Transformer: the states that a decoder attends to.
    """

    states: Tensor  # [batch, length, width]
    is_token: Tensor  # [batch, length], false on padding

    @classmethod
    def unpadded(cls, states: Tensor) -> "Memory":
        return cls(states, states.new_ones(states.shape[:2], dtype=torch.bool))

    @property
    def attention_mask(self) -> Tensor:
        """Return a [batch, 1, length] mask, which is true where a query may attend."""
        return self.is_token.unsqueeze(1)

    def joined(self, other: "Memory") -> "Memory":
        states = torch.cat([self.states, other.states], 1)
        return Memory(states, torch.cat([self.is_token, other.is_token], 1))

    def split(self, rows: int) -> list["Memory"]:
        """Return groups of so many rows, each cut to its longest. This would wait for a GPU."""
        groups = []
        for states, is_token in zip(
            self.states.split(rows), self.is_token.split(rows), strict=True
        ):
            longest = int(is_token.any(0).nonzero()[-1]) + 1
            groups.append(Memory(states[:, :longest], is_token[:, :longest]))
        return groups

    def read(self, queries: Tensor) -> Tensor:
        """Attend with one head and no learned weights, and return [batch, queries, width]."""
        # Scaled after the product, the scores could overflow in fp16.
        scores = (queries * queries.shape[-1] ** -0.5) @ self.states.transpose(1, 2)
        weights = scores.float().masked_fill(~self.attention_mask, -torch.inf).softmax(-1)
        return weights.to(self.states.dtype) @ self.states

    def mean(self) -> Tensor:
        """Return the [batch, width] mean of the states, without the padding."""
        shares = F.normalize(self.is_token.to(self.states.dtype), p=1, dim=1)
        return (shares.unsqueeze(1) @ self.states)[:, 0]


class AttentionPooling(nn.Module):
    """This layer averages a sequence with weights that an MLP gives (So-TVAE's Eq. 28)."""

    def __init__(self, width: int, single: bool = False) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        # A single state leaves nothing to weigh, and the weights would never get a gradient.
        self.score = None
        if not single:
            self.score = nn.Sequential(
                Linear(width, width // 2), nn.ReLU(), Linear(width // 2, 1, bias=False)
            )

    def forward(self, sequence: Memory) -> Tensor:
        """Return one [batch, width] vector for each sequence."""
        states = self.norm(sequence.states)
        if self.score is None:
            return states[:, 0]
        scores = self.score(states).float().masked_fill(~sequence.is_token[..., None], -torch.inf)
        return (scores.softmax(1).to(states.dtype) * states).sum(1)
