"""A Transformer decoder whose memories are single vectors."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kibitz.layers.packing import Packing
from kibitz.layers.rows import Rows
from kibitz.layers.transformer import Attention, BlockSize, FeedForward


@dataclass(frozen=True)
class DecoderState(Rows):
    conditioning: tuple[Tensor, ...]  # for each layer, [rows, width]
    past: tuple[Tensor, ...]  # for each layer, keys and values so far: [rows, length, 2 * width]

    @property
    def length(self) -> int:
        return self.past[0].shape[1]


class _DecoderLayer(nn.Module):
    def __init__(self, size: BlockSize) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(size.width)
        self.attention = Attention(size)
        self.dropout = nn.Dropout(size.dropout)
        self.feed_forward = FeedForward(size)

    def forward(
        self, states: Tensor, packing: Packing, conditioning: Tensor, past: Tensor
    ) -> tuple[Tensor, Tensor]:
        normed = self.norm(states)
        queries = packing.unpack(self.attention.query(normed))
        seen = torch.cat([past, packing.unpack(self.attention.key_value(normed))], 1)
        causal = states.new_ones(1, queries.shape[1], seen.shape[1], dtype=torch.bool)
        mixed = self.attention.mix(queries, seen, causal.tril(past.shape[1]))
        states = states + self.attention.output(packing.pack(mixed))
        states = states + self.dropout(conditioning.index_select(0, packing.rows))
        return states + self.feed_forward(states), seen


class VectorDecoder(nn.Module):
    """Eq. 14. A softmax over one key is 1, so attending to a single vector is a linear map of it.

    All of the decoder's cross-attention is therefore one matrix product for each comment.
    """

    def __init__(self, size: BlockSize, layers: int, memories: int) -> None:
        super().__init__()
        self.cross_attention = nn.Linear(memories * size.width, layers * size.width)
        self.layers = nn.ModuleList(_DecoderLayer(size) for _ in range(layers))
        self.norm = nn.LayerNorm(size.width)

    def start(self, *memories: Tensor) -> DecoderState:
        """Each memory is [rows, width]."""
        conditioning = self.cross_attention(torch.cat(memories, -1)).chunk(len(self.layers), -1)
        rows, width = conditioning[0].shape
        nothing = conditioning[0].new_empty(rows, 0, 2 * width)
        return DecoderState(conditioning, (nothing,) * len(self.layers))

    def forward(
        self, states: Tensor, packing: Packing, state: DecoderState
    ) -> tuple[Tensor, DecoderState]:
        """Read on by whole comments or by one token; `states` is [real tokens, width]."""
        pasts = []
        for layer, conditioning, past in zip(
            self.layers, state.conditioning, state.past, strict=True
        ):
            states, seen = layer(states, packing, conditioning, past)
            pasts.append(seen)
        return self.norm(states), DecoderState(state.conditioning, tuple(pasts))
