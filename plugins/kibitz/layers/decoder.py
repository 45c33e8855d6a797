"""A Transformer decoder that reads single vectors, sequences, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import torch
from torch import Tensor, nn

from kibitz.core import Rows
from kibitz.core.config import BlockSize
from kibitz.core.rows import Packing, Shared
from kibitz.layers.dropout import Dropout
from kibitz.layers.first_weights import pass_through
from kibitz.layers.memory import Memory
from kibitz.layers.transformer import Attention, CrossAttention, FeedForward

_GAIN = 2.0  # a mean of many words is fainter than the decoder's other inputs


@dataclass(frozen=True)
class DecoderState(Rows):
    conditioning: tuple[Tensor, ...] = ()  # for each layer, [rows, width]
    memories: Shared[list[list[Memory]]] | None = None  # for each layer, keys and values of each
    kv_cache: tuple[Tensor, ...] = ()  # for each layer, keys and values: [rows, length, 2 * width]
    length: int = 0


class _SelfAttention(nn.Module):
    def __init__(self, size: BlockSize) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size.width)
        self.attention = Attention(size)

    def forward(
        self, states: Tensor, packing: Packing, kv_cache: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """With a `kv_cache`, each row has one new token."""
        normed = self.norm(states)
        queries = packing.unpack(self.attention.query(normed))
        seen = packing.unpack(self.attention.key_value(normed))
        if kv_cache is not None:
            seen = torch.cat([kv_cache, seen], 1)
        mixed = self.attention.mix(queries, seen, causal=kv_cache is None)
        return self.attention.output(packing.pack(mixed)), seen


class _DecoderLayer(nn.Module):
    def __init__(self, size: BlockSize, sequences: int) -> None:
        super().__init__()
        self.self_attention = _SelfAttention(size)
        attentions = nn.ModuleList(CrossAttention(size) for _ in range(sequences))
        self.cross_attentions = cast(Sequence[CrossAttention], attentions)
        self.feed_forward = FeedForward(size)


class Decoder(nn.Module):
    """So-TVAE's Eq. 14, and the decoder of the Transformer baselines.

    A softmax over one key is 1, so attending to a single vector is a linear map of it. For all
    `vectors` and all layers, that is one matrix product for each comment.
    """

    def __init__(self, size: BlockSize, layers: int, vectors: int = 0, sequences: int = 0) -> None:
        super().__init__()
        if vectors:
            self.vector_attention = nn.Linear(vectors * size.width, layers * size.width)
        stack = nn.ModuleList(_DecoderLayer(size, sequences) for _ in range(layers))
        self.layers = cast(Sequence[_DecoderLayer], stack)
        self.dropout = Dropout(size.dropout)
        self.norm = nn.LayerNorm(size.width)

    @torch.no_grad()
    def open_to_vector(self, index: int) -> None:
        """Start by adding that vector to every position."""
        width = self.norm.normalized_shape[0]
        for rows in self.vector_attention.weight.split(width):
            pass_through(rows[:, index * width : (index + 1) * width], _GAIN / len(self.layers))

    @torch.no_grad()
    def open_to_sequence(self, index: int) -> None:
        """Start by adding what is read of that sequence to every position."""
        for layer in self.layers:
            attention = layer.cross_attentions[index].attention
            pass_through(attention.key_value.weight.chunk(2)[1])
            pass_through(attention.output.get_parameter("0.weight"), _GAIN / len(self.layers))

    def start(self, memories: Sequence[Memory] = ()) -> DecoderState:
        if not memories:
            return DecoderState()
        projected = [
            [
                attention.prepare(memory)
                for attention, memory in zip(layer.cross_attentions, memories, strict=True)
            ]
            for layer in self.layers
        ]
        return DecoderState(memories=Shared(projected, len(memories[0].states)))

    def condition(self, state: DecoderState, vectors: Sequence[Tensor]) -> DecoderState:
        """Each vector is [rows, width]."""
        conditioning = self.vector_attention(torch.cat(list(vectors), -1))
        return replace(state, conditioning=conditioning.chunk(len(self.layers), -1))

    def forward(
        self, states: Tensor, packing: Packing, state: DecoderState
    ) -> tuple[Tensor, DecoderState]:
        """Read whole comments, or one more token; `states` is [real tokens, width]."""
        by_context = state.memories.by_context(packing) if state.memories else packing
        kv_caches = []
        for depth, layer in enumerate(self.layers):
            kv_cache = state.kv_cache[depth] if state.kv_cache else None
            attended, seen = layer.self_attention(states, packing, kv_cache)
            states = states + attended
            kv_caches.append(seen)
            if state.conditioning:
                states = states + self.dropout(packing.spread(state.conditioning[depth]))
            if state.memories:
                memories = state.memories.value[depth]
                for attention, memory in zip(layer.cross_attentions, memories, strict=True):
                    states = states + attention(states, by_context, memory)
            states = states + layer.feed_forward(states)
        return self.norm(states), replace(
            state, kv_cache=tuple(kv_caches), length=kv_caches[0].shape[1]
        )
