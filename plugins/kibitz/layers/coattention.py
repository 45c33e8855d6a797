"""Co-attention of a moment's text and frames (Appendix C), within a sample or across a batch."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kibitz.layers.rows import Rows
from kibitz.layers.transformer import BlockSize, EncoderLayer


@dataclass(frozen=True)
class Streams:
    text: Tensor  # [batch, context tokens, width]
    real: Tensor  # [batch, context tokens], false on padding
    frames: Tensor  # [batch, frames, width]


@dataclass(frozen=True)
class Pooled(Rows):
    text: Tensor  # [batch, width]
    frames: Tensor  # [batch, width]


class AttentionPooling(nn.Module):
    """Eq. 28."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.score = nn.Sequential(
            nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, 1, bias=False)
        )

    def forward(self, states: Tensor, real: Tensor | None = None) -> Tensor:
        """[batch, length, width] to [batch, width]."""
        states = self.norm(states)
        scores = self.score(states).float()
        if real is not None:
            scores = scores.masked_fill(~real.unsqueeze(-1), -torch.inf)
        return (scores.softmax(1).to(states.dtype) * states).sum(1)


class _Stack(nn.Module):
    def __init__(self, size: BlockSize, layers: int, frames: int) -> None:
        super().__init__()
        self.text_layers = nn.ModuleList(EncoderLayer(size) for _ in range(layers))
        self.frame_layers = nn.ModuleList(EncoderLayer(size) for _ in range(layers))
        self.text_pooling = AttentionPooling(size.width)
        # A single slot leaves nothing to weigh, and the weights would never get a gradient.
        self.frame_pooling = (
            AttentionPooling(size.width)
            if frames > 1
            else nn.Sequential(nn.LayerNorm(size.width), nn.Flatten())
        )

    def pool(self, text: Tensor, real: Tensor, frames: Tensor) -> Pooled:
        return Pooled(self.text_pooling(text, real), self.frame_pooling(frames))


class CoAttention(_Stack):
    """Eq. 27: in each layer the text attends to itself, then the frames attend to the text."""

    def forward(self, streams: Streams) -> Pooled:
        text, frames, visible = streams.text, streams.frames, streams.real.unsqueeze(1)
        for text_layer, frame_layer in zip(self.text_layers, self.frame_layers, strict=True):
            text = text_layer(text, visible)
            frames = frame_layer(frames, visible, text)
        return self.pool(text, streams.real, frames)


class BatchAttention(_Stack):
    """Eq. 11: the same layers along the batch axis.

    Each text position attends over that position of the other samples, and each frame slot over
    the samples' mean text states. Samples of one group do not attend to each other, because one's
    context can hold the other's comment.
    """

    def forward(self, streams: Streams, groups: Tensor) -> Pooled:
        real = streams.real
        itself = torch.eye(len(groups), dtype=torch.bool, device=groups.device)
        others = groups.unsqueeze(0) != groups.unsqueeze(1)
        text_visible = itself | (others & real.T.unsqueeze(1))  # [tokens, batch, batch]
        frames_visible = (itself | others).repeat(streams.frames.shape[1], 1).unsqueeze(0)
        shares = (real / real.sum(1, keepdim=True)).T.unsqueeze(-1).to(streams.text.dtype)

        text = streams.text.transpose(0, 1).contiguous()  # [tokens, batch, width]
        frames = streams.frames.transpose(0, 1).flatten(0, 1).unsqueeze(0)  # [1, slots, width]
        for text_layer, frame_layer in zip(self.text_layers, self.frame_layers, strict=True):
            text = text_layer(text, text_visible)
            frames = frame_layer(frames, frames_visible, (text * shares).sum(0, keepdim=True))
        frames = frames[0].unflatten(0, (-1, len(groups)))
        return self.pool(text.transpose(0, 1), real, frames.transpose(0, 1))
