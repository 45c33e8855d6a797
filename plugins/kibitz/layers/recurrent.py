"""This module holds the LSTM encoders, and an LSTM decoder that attends to sequences."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from kibitz.core import Rows
from kibitz.core.rows import Packing, Shared
from kibitz.layers.dropout import Dropout
from kibitz.layers.first_weights import init_identity
from kibitz.layers.memory import Memory

_ROWS_OF_LIKE_LENGTH = 32


@dataclass(frozen=True)
class BiLSTMOutput:
    """This is the output of `BiLSTM`: a state for each token, and one for each sequence."""

    states: Tensor  # [batch, length, 2 * hidden]
    is_token: Tensor  # [batch, length], false on padding
    summary: Tensor  # [batch, 2 * hidden], each direction's last state


class BiLSTM(nn.Module):
    """This bidirectional LSTM is two LSTMs on padded rows, which use the CPU's fused kernel."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        # torch's own would need packed sequences, which miss that kernel.
        self.rightward = nn.LSTM(input_dim, hidden_dim, batch_first=True)
        self.leftward = nn.LSTM(input_dim, hidden_dim, batch_first=True)

    def forward(self, words: Tensor, is_token: Tensor) -> BiLSTMOutput:
        """`words` is [batch, length, input_dim], padded on the right."""
        rows = torch.arange(len(words), device=words.device)
        last = is_token.sum(1) - 1
        positions = torch.arange(is_token.shape[1], device=words.device)
        mirror = (last.unsqueeze(1) - positions).clamp(min=0)  # reverses each row's tokens
        rightward, _ = self.rightward(words)
        leftward, _ = self.leftward(words[rows.unsqueeze(1), mirror])
        return BiLSTMOutput(
            states=torch.cat([rightward, leftward[rows.unsqueeze(1), mirror]], -1),
            is_token=is_token,
            summary=torch.cat([rightward[rows, last], leftward[rows, last]], -1),
        )

    def summaries(self, words: Tensor, is_token: Tensor, lengths: np.ndarray) -> Tensor:
        """Return only `summary`. On a CPU, read rows of like length together, to skip padding."""
        if not words.is_cpu:
            return self(words, is_token).summary
        order, parts = lengths.argsort(kind="stable"), []
        for group in np.array_split(order, -(-len(order) // _ROWS_OF_LIKE_LENGTH)):
            rows, longest = torch.from_numpy(group), lengths[group[-1]]
            parts.append(self(words[rows, :longest], is_token[rows, :longest]).summary)
        return torch.cat(parts)[torch.from_numpy(order.argsort())]


class ForwardLSTM(nn.Module):
    """This LSTM encoder runs left to right, so padding on the right cannot affect a token."""

    def __init__(self, width: int, residual: bool = False) -> None:
        super().__init__()
        self.residual = residual
        self.lstm = nn.LSTM(width, width, batch_first=True)

    def forward(self, sequence: Memory) -> Memory:
        states = self.lstm(sequence.states)[0]
        return Memory(states + sequence.states if self.residual else states, sequence.is_token)


def mlp(input_dim: int, hidden_dim: int, output_dim: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(input_dim, hidden_dim), nn.Tanh(), nn.Linear(hidden_dim, output_dim)
    )


@dataclass(frozen=True)
class RecurrentState(Rows):
    """This is what `RecurrentDecoder` attends to, and its LSTM's state between steps."""

    memories: Shared[Sequence[Memory]]
    lstm: tuple[Tensor, ...]  # state and cell, [rows, layers, width]
    length: int = 0


class RecurrentDecoder(nn.Module):
    """This LSTM decoder attends to sequences, but does not feed the result back.

    The LSTM can therefore run over a whole comment in one call.
    """

    def __init__(self, width: int, layers: int, sequences: int, dropout: float) -> None:
        super().__init__()
        self.first_state = nn.Linear(sequences * width, 2 * layers * width)
        self.lstm = nn.LSTM(width, width, layers, batch_first=True)
        self.queries = nn.Linear(width, sequences * width, bias=False)
        self.readout = nn.Sequential(
            nn.Linear((1 + sequences) * width, width), nn.LayerNorm(width), Dropout(dropout)
        )

    @torch.no_grad()
    def init_to_pass_sequence(self, index: int) -> None:
        """Initialize the readout to pass on what attention reads from sequence `index`."""
        blocks = self.readout.get_parameter("0.weight").split(self.lstm.hidden_size, 1)
        init_identity(blocks[1 + index], 0.25)  # more would hide the LSTM's small first states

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
        state = RecurrentState(state.memories, lstm, state.length + padded.shape[1])
        return self.readout(torch.cat([states, *read], -1)), state
