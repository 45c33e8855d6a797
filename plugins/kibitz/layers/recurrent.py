"""LSTMs that read a sentence."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kibitz.layers.memory import Memory


@dataclass(frozen=True)
class Reading:
    states: Tensor  # [batch, length, 2 * hidden]
    real: Tensor  # [batch, length], false on padding
    summary: Tensor  # [batch, 2 * hidden], each direction's last state


class BiLSTM(nn.Module):
    """Two one-way LSTMs on padded rows: torch's packed sequences miss the CPU's fused kernel."""

    def __init__(self, input_dim: int, hidden_dim: int) -> None:
        super().__init__()
        self.rightward = nn.LSTM(input_dim, hidden_dim, batch_first=True)
        self.leftward = nn.LSTM(input_dim, hidden_dim, batch_first=True)

    def forward(self, words: Tensor, real: Tensor) -> Reading:
        """`words` is [batch, length, input_dim], padded on the right."""
        rows = torch.arange(len(words), device=words.device)
        last = real.sum(1) - 1
        mirror = (last.unsqueeze(1) - torch.arange(real.shape[1], device=words.device)).clamp(min=0)
        rightward, _ = self.rightward(words)
        leftward, _ = self.leftward(words[rows.unsqueeze(1), mirror])
        return Reading(
            states=torch.cat([rightward, leftward[rows.unsqueeze(1), mirror]], -1),
            real=real,
            summary=torch.cat([rightward[rows, last], leftward[rows, last]], -1),
        )


class Reader(nn.Module):
    """An LSTM from left to right, so that padding on the right cannot reach a real token."""

    def __init__(self, width: int, residual: bool = False) -> None:
        super().__init__()
        self.residual = residual
        self.lstm = nn.LSTM(width, width, batch_first=True)

    def forward(self, sequence: Memory) -> Memory:
        states = self.lstm(sequence.states)[0]
        return Memory(states + sequence.states if self.residual else states, sequence.real)


def mlp(input_dim: int, hidden_dim: int, output_dim: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(input_dim, hidden_dim), nn.Tanh(), nn.Linear(hidden_dim, output_dim)
    )
