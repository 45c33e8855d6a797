"""Transformer blocks, with the layer norm before each."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core.config import BlockSize
from kibitz.core.rows import Packing
from kibitz.layers.dropout import Dropout
from kibitz.layers.memory import Memory


class Attention(nn.Module):
    """Multi-head attention, in parts so that a decoder can pack tokens and keep its keys."""

    def __init__(self, size: BlockSize) -> None:
        super().__init__()
        self.heads = size.heads
        self.query = nn.Linear(size.width, size.width)
        self.key_value = nn.Linear(size.width, 2 * size.width)
        self.output = nn.Sequential(nn.Linear(size.width, size.width), Dropout(size.dropout))

    def forward(self, states: Tensor, memory: Tensor, attention_mask: Tensor | None) -> Tensor:
        return self.output(self.mix(self.query(states), self.key_value(memory), attention_mask))

    def mix(
        self,
        queries: Tensor,
        keys_values: Tensor,
        attention_mask: Tensor | None = None,
        causal: bool = False,
    ) -> Tensor:
        """[batch, queries, width] over [batch, keys, 2 * width].

        The mask broadcasts to [batch, queries, keys], and leaves each query at least one key.
        """
        queries, keys, values = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (queries, *keys_values.chunk(2, -1))
        )
        mask = None if attention_mask is None else attention_mask.unsqueeze(1)
        if queries.is_cpu and queries.requires_grad:
            mixed = _by_products(queries, keys, values, mask, causal)
        elif queries.is_cpu and queries.shape[2] == 1 and mask is None:
            mixed = _of_one_query(queries, keys, values)
        else:
            mixed = F.scaled_dot_product_attention(queries, keys, values, mask, is_causal=causal)
        return mixed.transpose(1, 2).flatten(2)


@torch.autocast("cpu", enabled=False)
def _by_products(
    queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, causal: bool
) -> Tensor:
    """On a CPU and sequences this short, fp32 products train faster than the fused kernel."""
    scores = queries.float() * queries.shape[-1] ** -0.5 @ keys.float().transpose(2, 3)
    if causal:
        mask = torch.ones(scores.shape[2:], dtype=torch.bool).tril()
    if mask is not None:
        scores = scores + torch.where(mask, 0.0, -torch.inf)
    return (scores.softmax(-1) @ values.float()).to(values.dtype)


def _of_one_query(query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """A decoding step, where a matrix product for each head is too small to pay for its call."""
    scores = (query * query.shape[-1] ** -0.5 * keys).sum(3, keepdim=True)
    return (scores.softmax(2) * values).sum(2, keepdim=True)


class CrossAttention(nn.Module):
    """Packed tokens attend to a memory, whose keys and values are computed once."""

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
    def __init__(self, size: BlockSize) -> None:
        super().__init__(
            nn.LayerNorm(size.width),
            nn.Linear(size.width, size.inner_width),
            nn.ReLU(inplace=True),
            nn.Linear(size.inner_width, size.width),
            Dropout(size.dropout),
        )

    def forward(self, states: Tensor) -> Tensor:
        # On a view of a 2-D product, the in-place ReLU would cost copies in the backward pass.
        return super().forward(states.flatten(0, -2)).view(states.shape)


class EncoderLayer(nn.Module):
    def __init__(self, size: BlockSize) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size.width)
        self.attention = Attention(size)
        self.feed_forward = FeedForward(size)

    def forward(
        self, states: Tensor, attention_mask: Tensor | None, memory: Tensor | None = None
    ) -> Tensor:
        """[batch, length, width] attends to `memory`, or to itself."""
        normed = self.norm(states)
        memory = normed if memory is None else self.norm(memory)
        states = states + self.attention(normed, memory, attention_mask)
        return states + self.feed_forward(states)


class Encoder(nn.Module):
    """In each layer a sequence attends to itself, then to each of `others` more."""

    def __init__(self, size: BlockSize, layers: int, others: int = 0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(FusionLayer(size, others) for _ in range(layers))
        self.norm = nn.LayerNorm(size.width)

    def forward(self, sequence: Memory, *others: Memory) -> Memory:
        for layer in self.layers:
            sequence = layer(sequence, others)
        return Memory(self.norm(sequence.states), sequence.is_token)


class FusionLayer(nn.Module):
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
