"""So-TVAE's multi-modal encoder ends in this co-attention (Section 3.1 and Appendix C)."""

from dataclasses import dataclass

from torch import Tensor, nn

from kibitz.core import Rows
from kibitz.core.config import BlockSize
from kibitz.layers.memory import AttentionPooling, Memory
from kibitz.layers.transformer import EncoderLayer


@dataclass(frozen=True)
class Streams:
    """This record holds a moment's text and frames, each as a sequence of states."""

    text: Memory
    frames: Memory


@dataclass(frozen=True)
class Pooled(Rows):
    """This record holds a moment's text and frames, each pooled into one vector."""

    text: Tensor  # [batch, width]
    frames: Tensor  # [batch, width]


class TwoStreamLayers(nn.Module):
    """This base class holds the Transformer layers of each stream, and their pooling (Eq. 28)."""

    def __init__(self, size: BlockSize, layers: int, frames: int, one_word: bool = False) -> None:
        super().__init__()
        self.text_layers = nn.ModuleList(EncoderLayer(size) for _ in range(layers))
        self.frame_layers = nn.ModuleList(EncoderLayer(size) for _ in range(layers))
        self.text_pooling = AttentionPooling(size.width, single=one_word)
        self.frame_pooling = AttentionPooling(size.width, single=frames == 1)

    def pool(self, streams: Streams) -> Pooled:
        return Pooled(self.text_pooling(streams.text), self.frame_pooling(streams.frames))


class CoAttention(TwoStreamLayers):
    """In co-attention (Eq. 2 and 26), the text attends to itself and the frames to the text."""

    def forward(self, streams: Streams) -> Pooled:
        text, frames = _coattend(streams.text, self.text_layers, streams.frames, self.frame_layers)
        return self.pool(Streams(text, frames))


class FramesFirst(TwoStreamLayers):
    """In the paper's ablation CoA1, the frames attend to themselves and the text to them."""

    def forward(self, streams: Streams) -> Pooled:
        frames, text = _coattend(streams.frames, self.frame_layers, streams.text, self.text_layers)
        return self.pool(Streams(text, frames))


class BothWays(nn.Module):
    """The paper's ablation CoA2 averages a co-attention in each direction."""

    def __init__(self, size: BlockSize, layers: int, frames: int) -> None:
        super().__init__()
        self.text_first = CoAttention(size, layers, frames)
        self.frames_first = FramesFirst(size, layers, frames)

    def forward(self, streams: Streams) -> Pooled:
        one, other = self.text_first(streams), self.frames_first(streams)
        return Pooled((one.text + other.text) / 2, (one.frames + other.frames) / 2)


def _coattend(
    leader: Memory, leader_layers: nn.ModuleList, follower: Memory, follower_layers: nn.ModuleList
) -> tuple[Memory, Memory]:
    """Compute Eq. 27, in which the leader is X and the follower is Y."""
    leading, following = leader.states, follower.states
    for leader_layer, follower_layer in zip(leader_layers, follower_layers, strict=True):
        leading = leader_layer(leading, leader.attention_mask)
        following = follower_layer(following, leader.attention_mask, leading)
    return Memory(leading, leader.is_token), Memory(following, follower.is_token)
