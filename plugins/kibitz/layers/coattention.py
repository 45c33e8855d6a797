"""Co-attention of a moment's text and frames (So-TVAE's Appendix C), and its variants."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kibitz.layers.memory import Memory
from kibitz.layers.rows import Rows
from kibitz.layers.transformer import BlockSize, EncoderLayer


@dataclass(frozen=True)
class Streams:
    text: Memory
    frames: Memory


@dataclass(frozen=True)
class Pooled(Rows):
    text: Tensor  # [batch, width]
    frames: Tensor  # [batch, width]


class AttentionPooling(nn.Module):
    """Eq. 28."""

    def __init__(self, width: int, single: bool = False) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        # A single state leaves nothing to weigh, and the weights would never get a gradient.
        self.score = None
        if not single:
            self.score = nn.Sequential(
                nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1, bias=False)
            )

    def forward(self, sequence: Memory) -> Tensor:
        """To [batch, width]."""
        states = self.norm(sequence.states)
        if self.score is None:
            return states[:, 0]
        scores = self.score(states).float().masked_fill(~sequence.real.unsqueeze(-1), -torch.inf)
        return (scores.softmax(1).to(states.dtype) * states).sum(1)


class Stack(nn.Module):
    """Layers for each stream, and the pooling that ends them."""

    def __init__(self, size: BlockSize, layers: int, frames: int, one_word: bool = False) -> None:
        super().__init__()
        self.text_layers = nn.ModuleList(EncoderLayer(size) for _ in range(layers))
        self.frame_layers = nn.ModuleList(EncoderLayer(size) for _ in range(layers))
        self.text_pooling = AttentionPooling(size.width, single=one_word)
        self.frame_pooling = AttentionPooling(size.width, single=frames == 1)

    def pool(self, streams: Streams) -> Pooled:
        return Pooled(self.text_pooling(streams.text), self.frame_pooling(streams.frames))


class CoAttention(Stack):
    """Eq. 27: in each layer the text attends to itself, then the frames attend to the text."""

    def forward(self, streams: Streams) -> Pooled:
        text, frames = _lead(streams.text, self.text_layers, streams.frames, self.frame_layers)
        return self.pool(Streams(text, frames))


class FramesFirst(Stack):
    """The paper's CoA1: the frames attend to themselves, and the text to the frames."""

    def forward(self, streams: Streams) -> Pooled:
        frames, text = _lead(streams.frames, self.frame_layers, streams.text, self.text_layers)
        return self.pool(Streams(text, frames))


class BothWays(nn.Module):
    """The paper's CoA2: a co-attention in each direction, averaged."""

    def __init__(self, size: BlockSize, layers: int, frames: int) -> None:
        super().__init__()
        self.text_first = CoAttention(size, layers, frames)
        self.frames_first = FramesFirst(size, layers, frames)

    def forward(self, streams: Streams) -> Pooled:
        one, other = self.text_first(streams), self.frames_first(streams)
        return Pooled((one.text + other.text) / 2, (one.frames + other.frames) / 2)


def _lead(
    leader: Memory, leader_layers: nn.ModuleList, follower: Memory, follower_layers: nn.ModuleList
) -> tuple[Memory, Memory]:
    leading, following = leader.states, follower.states
    for leader_layer, follower_layer in zip(leader_layers, follower_layers, strict=True):
        leading = leader_layer(leading, leader.visible)
        following = follower_layer(following, leader.visible, leading)
    return Memory(leading, leader.real), Memory(following, follower.real)
