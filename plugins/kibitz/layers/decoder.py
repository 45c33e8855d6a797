"""This module holds a Transformer decoder that attends to single vectors, sequences, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import torch
from torch import Tensor, nn

from kibitz.core import Rows
from kibitz.core.config import BlockSize
from kibitz.core.matmul import Linear
from kibitz.core.rows import Packing, Shared
from kibitz.layers.dropout import Dropout
from kibitz.layers.first_weights import init_identity
from kibitz.layers.memory import Memory
from kibitz.layers.transformer import Attention, CrossAttention, FeedForward

_GAIN = 2.0  # a mean of many words is smaller than the decoder's other inputs


@dataclass(frozen=True)
class DecoderState(Rows):
    """This is what `Decoder` is conditioned on, and what it caches between steps."""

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
        """Return the output and the new cache. With a `kv_cache`, each row has one new token."""
        normed = self.norm(states)
        queries = packing.unpack(self.attention.query(normed))
        keys_values = packing.unpack(self.attention.key_value(normed))
        if kv_cache is not None:
            keys_values = torch.cat([kv_cache, keys_values], 1)
        mixed = self.attention.mix(queries, keys_values, causal=kv_cache is None)
        return self.attention.output(packing.pack(mixed)), keys_values


class _DecoderLayer(nn.Module):
    def __init__(self, size: BlockSize, sequences: int) -> None:
        super().__init__()
        self.self_attention = _SelfAttention(size)
        attentions = nn.ModuleList(CrossAttention(size) for _ in range(sequences))
        self.cross_attentions = cast(Sequence[CrossAttention], attentions)
        self.feed_forward = FeedForward(size)


class Decoder(nn.Module):
    """This is the decoder of So-TVAE (Eq. 14) and of the Transformer baselines.

    A softmax over one key is 1, so attending to a single vector is a linear map of it. For all
    `vectors` and all layers, that is one matrix product for each comment.
    """

    def __init__(self, size: BlockSize, layers: int, vectors: int = 0, sequences: int = 0) -> None:
        super().__init__()
        if vectors:
            self.vector_attention = Linear(vectors * size.width, layers * size.width)
        stack = nn.ModuleList(_DecoderLayer(size, sequences) for _ in range(layers))
        self.layers = cast(Sequence[_DecoderLayer], stack)
        self.dropout = Dropout(size.dropout)
        self.norm = nn.LayerNorm(size.width)

    @torch.no_grad()
    def init_to_pass_vector(self, index: int) -> None:
        """Initialize the weights so that vector `index` is added to every position."""
        width = self.norm.normalized_shape[0]
        for rows in self.vector_attention.weight.split(width):
            init_identity(rows[:, index * width : (index + 1) * width], _GAIN / len(self.layers))

    @torch.no_grad()
    def init_to_pass_sequence(self, index: int) -> None:
        """Initialize the weights so that attention adds the states of sequence `index`."""
        for layer in self.layers:
            attention = layer.cross_attentions[index].attention
            init_identity(attention.key_value.weight.chunk(2)[1])
            init_identity(attention.output.get_parameter("0.weight"), _GAIN / len(self.layers))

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
        """Return the state conditioned on `vectors`, each of which is [rows, width]."""
        conditioning = self.vector_attention(torch.cat(list(vectors), -1))
        return replace(state, conditioning=conditioning.chunk(len(self.layers), -1))

    def forward(
        self, states: Tensor, packing: Packing, state: DecoderState
    ) -> tuple[Tensor, DecoderState]:
        """Read whole comments or one step. `states` is [tokens, width], padding removed."""
        by_context = state.memories.by_context(packing) if state.memories else packing
        kv_caches = []
        for depth, layer in enumerate(self.layers):
            kv_cache = state.kv_cache[depth] if state.kv_cache else None
            attended, keys_values = layer.self_attention(states, packing, kv_cache)
            states = states + attended
            kv_caches.append(keys_values)
            if state.conditioning:
                states = states + self.dropout(packing.spread(state.conditioning[depth]))
            if state.memories:
                memories = state.memories.value[depth]
                for attention, memory in zip(layer.cross_attentions, memories, strict=True):
                    states = states + attention(states, by_context, memory)
            states = states + layer.feed_forward(states)
        state = replace(state, kv_cache=tuple(kv_caches), length=kv_caches[0].shape[1])
        return self.norm(states), state
