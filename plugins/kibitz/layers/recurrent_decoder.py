"""An LSTM decoder that attends to sequences, with the interface of `Decoder`."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kibitz.layers.dropout import Dropout
from kibitz.layers.first_weights import pass_through
from kibitz.layers.memory import Memory
from kibitz.layers.packing import Packing, Shared
from kibitz.layers.rows import Rows


@dataclass(frozen=True)
class RecurrentState(Rows):
    memories: Shared[Sequence[Memory]]
    lstm: tuple[Tensor, ...]  # state and cell, [rows, layers, width]
    length: int = 0


class RecurrentDecoder(nn.Module):
    """What it attends to is not fed back, so the LSTM runs over a whole comment in one call."""

    def __init__(self, width: int, layers: int, sequences: int, dropout: float) -> None:
        super().__init__()
        self.first_state = nn.Linear(sequences * width, 2 * layers * width)
        self.lstm = nn.LSTM(width, width, layers, batch_first=True)
        self.queries = nn.Linear(width, sequences * width, bias=False)
        self.readout = nn.Sequential(
            nn.Linear((1 + sequences) * width, width), nn.LayerNorm(width), Dropout(dropout)
        )

    @torch.no_grad()
    def open_to_sequence(self, index: int) -> None:
        """Start by passing on what is read of that sequence."""
        blocks = self.readout.get_parameter("0.weight").split(self.lstm.hidden_size, 1)
        pass_through(blocks[1 + index], 0.25)  # more would drown the LSTM's faint first states

    def start(self, memories: Sequence[Memory]) -> RecurrentState:
        first = self.first_state(torch.cat([memory.mean() for memory in memories], -1)).tanh()
        lstm = first.unflatten(-1, (2 * self.lstm.num_layers, -1)).chunk(2, 1)
        return RecurrentState(Shared(memories, len(first)), lstm)

    def forward(
        self, words: Tensor, packing: Packing, state: RecurrentState
    ) -> tuple[Tensor, RecurrentState]:
        before = tuple(part.transpose(0, 1).contiguous() for part in state.lstm)
        padded, after = self.lstm(packing.unpack(words), before)
        states, memories = packing.pack(padded), state.memories.value

        by_context = state.memories.by_context(packing)
        queries = by_context.unpack(self.queries(states)).chunk(len(memories), -1)
        read = [by_context.pack(each.read(q)) for each, q in zip(memories, queries, strict=True)]
        lstm = tuple(part.transpose(0, 1) for part in after)
        return self.readout(torch.cat([states, *read], -1)), RecurrentState(
            state.memories, lstm, state.length + padded.shape[1]
        )
