"""This module holds pre-norm Transformer blocks, and the encoders that are made of them."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core.config import BlockSize
from kibitz.core.matmul import Linear
from kibitz.core.rows import Packing
from kibitz.layers.dropout import Dropout
from kibitz.layers.memory import Memory


class Attention(nn.Module):
    """This is multi-head attention, in parts so that a decoder can pack tokens and cache keys."""

    def __init__(self, size: BlockSize) -> None:
        super().__init__()
        self.heads = size.heads
        self.query = Linear(size.width, size.width)
        self.key_value = Linear(size.width, 2 * size.width)
        self.output = nn.Sequential(Linear(size.width, size.width), Dropout(size.dropout))

    def forward(self, states: Tensor, memory: Tensor, attention_mask: Tensor | None) -> Tensor:
        return self.output(self.mix(self.query(states), self.key_value(memory), attention_mask))

    def mix(
        self,
        queries: Tensor,
        keys_values: Tensor,
        attention_mask: Tensor | None = None,
        causal: bool = False,
    ) -> Tensor:
        """Let [batch, queries, width] attend to [batch, keys, 2 * width] keys and values.

        The mask broadcasts to [batch, queries, keys], and must leave each query at least one key.
        """
        queries, keys, values = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (queries, *keys_values.chunk(2, -1))
        )
        mask = None if attention_mask is None else attention_mask.unsqueeze(1)
        if queries.is_cpu and queries.requires_grad:
            mixed = _matmul_attention(queries, keys, values, mask, causal)
        elif queries.is_cpu and queries.shape[2] == 1 and mask is None:
            mixed = _single_query_attention(queries, keys, values)
        else:
            mixed = F.scaled_dot_product_attention(queries, keys, values, mask, is_causal=causal)
        return mixed.transpose(1, 2).flatten(2)


@torch.autocast("cpu", enabled=False)
def _matmul_attention(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool
) -> Tensor:
    """Attend by fp32 products, which on a CPU train short sequences faster than torch's SDPA."""
    scores = queries.float() * queries.shape[-1] ** -0.5 @ keys.float().transpose(2, 3)
    if causal:
        mask = torch.ones(scores.shape[2:], dtype=torch.bool).tril()
    if mask is not None:
        scores = scores + torch.where(mask, 0.0, -torch.inf)
    return (scores.softmax(-1) @ values.float()).to(values.dtype)


def _single_query_attention(query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Attend elementwise. In a decoding step, a matrix product for each head would be slower."""
    scores = (query * query.shape[-1] ** -0.5 * keys).sum(3, keepdim=True)
    return (scores.softmax(2) * values).sum(2, keepdim=True)


class CrossAttention(nn.Module):
    """This block lets packed tokens attend to a memory whose keys and values are precomputed."""

    def __init__(self, size: BlockSize) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size.width)
        self.attention = Attention(size)

    def prepare(self, memory: Memory) -> Memory:
        return Memory(self.attention.key_value(memory.states), memory.is_token)

    def forward(self, states: Tensor, packing: Packing, prepared: Memory) -> Tensor:
        queries = packing.unpack(self.attention.query(self.norm(states)))
        mixed = self.attention.mix(queries, prepared.states, prepared.attention_mask)
        return self.attention.output(packing.pack(mixed))


class FeedForward(nn.Sequential):
    """This is the Transformer's feed-forward block. The caller adds the residual."""

    def __init__(self, size: BlockSize) -> None:
        super().__init__(
            nn.LayerNorm(size.width),
            Linear(size.width, size.inner_width),
            nn.ReLU(inplace=True),
            Linear(size.inner_width, size.width),
            Dropout(size.dropout),
        )

    def forward(self, states: Tensor) -> Tensor:
        # Flatten first: for 3-D input Linear returns a view, and an in-place ReLU would copy it.
        return super().forward(states.flatten(0, -2)).view(states.shape)


class EncoderLayer(nn.Module):
    """This Transformer layer has one attention block and one feed-forward block."""

    def __init__(self, size: BlockSize) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size.width)
        self.attention = Attention(size)
        self.feed_forward = FeedForward(size)

    def forward(
        self, states: Tensor, attention_mask: Tensor | None, memory: Tensor | None = None
    ) -> Tensor:
        """Let [batch, length, width] states attend to `memory`, or to themselves without one."""
        normed = self.norm(states)
        memory = normed if memory is None else self.norm(memory)
        states = states + self.attention(normed, memory, attention_mask)
        return states + self.feed_forward(states)


class Encoder(nn.Module):
    """This Transformer encoder is a stack of `FusionLayer`, with a final layer norm."""

    def __init__(self, size: BlockSize, layers: int, others: int = 0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(FusionLayer(size, others) for _ in range(layers))
        self.norm = nn.LayerNorm(size.width)

    def forward(self, sequence: Memory, *others: Memory) -> Memory:
        for layer in self.layers:
            sequence = layer(sequence, others)
        return Memory(self.norm(sequence.states), sequence.is_token)


class FusionLayer(nn.Module):
    """In this layer a sequence attends to itself, then to each of the other sequences."""

    def __init__(self, size: BlockSize, others: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(size.width) for _ in range(1 + others))
        self.attentions = nn.ModuleList(Attention(size) for _ in range(1 + others))
        self.feed_forward = FeedForward(size)

    def forward(self, sequence: Memory, others: Sequence[Memory]) -> Memory:
        states = sequence.states
        for norm, attention, other in zip(
            self.norms, self.attentions, (None, *others), strict=True
        ):
            normed = norm(states)
            memory = other or Memory(normed, sequence.is_token)
            states = states + attention(normed, memory.states, memory.attention_mask)
        return Memory(states + self.feed_forward(states), sequence.is_token)
