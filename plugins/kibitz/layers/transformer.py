"""Transformer blocks, with the layer norm before each."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class BlockSize:
    width: int
    inner_width: int
    heads: int
    dropout: float


class Attention(nn.Module):
    """Multi-head attention, in parts so that a decoder can pack tokens and keep its keys."""

    def __init__(self, size: BlockSize) -> None:
        super().__init__()
        self.heads = size.heads
        self.query = nn.Linear(size.width, size.width)
        self.key_value = nn.Linear(size.width, 2 * size.width)
        self.output = nn.Sequential(nn.Linear(size.width, size.width), nn.Dropout(size.dropout))

    def forward(self, states: Tensor, memory: Tensor, visible: Tensor) -> Tensor:
        return self.output(self.mix(self.query(states), self.key_value(memory), visible))

    def mix(self, queries: Tensor, keys_values: Tensor, visible: Tensor) -> Tensor:
        """[batch, queries, width] over [batch, keys, 2 * width].

        `visible` broadcasts to [batch, queries, keys], and leaves each query at least one key.
        """
        queries, keys, values = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (queries, *keys_values.chunk(2, -1))
        )
        mixed = F.scaled_dot_product_attention(queries, keys, values, visible.unsqueeze(1))
        return mixed.transpose(1, 2).flatten(2)


class FeedForward(nn.Sequential):
    def __init__(self, size: BlockSize) -> None:
        super().__init__(
            nn.LayerNorm(size.width),
            nn.Linear(size.width, size.inner_width),
            nn.ReLU(inplace=True),
            nn.Linear(size.inner_width, size.width),
            nn.Dropout(size.dropout),
        )


class EncoderLayer(nn.Module):
    def __init__(self, size: BlockSize) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size.width)
        self.attention = Attention(size)
        self.feed_forward = FeedForward(size)

    def forward(self, states: Tensor, visible: Tensor, memory: Tensor | None = None) -> Tensor:
        """[batch, length, width] attends to `memory`, or to itself."""
        normed = self.norm(states)
        memory = normed if memory is None else self.norm(memory)
        states = states + self.attention(normed, memory, visible)
        return states + self.feed_forward(states)
