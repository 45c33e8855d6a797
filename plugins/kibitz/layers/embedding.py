"""This module holds a model's two ends: word and frame embeddings, and the output layer."""

import math

import torch
from torch import Tensor, nn

from kibitz.core import Batch, Dimensions
from kibitz.core.matmul import Linear
from kibitz.layers.dropout import Dropout
from kibitz.layers.memory import Memory

_FIRST_WORD = 4  # its rank in a dictionary, after the special tokens


class WordEmbedding(nn.Module):
    """This layer embeds tokens, scales them to unit variance, and can add their positions."""

    def __init__(self, dimensions: Dimensions, width: int, dropout: float) -> None:
        super().__init__()
        self.width, self.pad = width, dimensions.pad
        self.table = nn.Embedding(dimensions.vocabulary, width, padding_idx=dimensions.pad)
        nn.init.normal_(self.table.weight, std=width**-0.5)
        self.dropout = Dropout(dropout)

    def forward(self, tokens: Tensor, positions: Tensor | None = None) -> Tensor:
        """Map [...] to [..., width], and add the sinusoids of `positions` if they are given."""
        vectors = self.table(tokens) * math.sqrt(self.width)
        if positions is not None:
            rates = torch.logspace(0, -4, self.width // 2, device=tokens.device)
            angles = positions.unsqueeze(-1) * rates
            vectors = vectors + torch.cat([angles.sin(), angles.cos()], -1).to(vectors.dtype)
        return self.dropout(vectors)

    def sequence(self, tokens: Tensor, positioned: bool = True) -> Memory:
        """Embed padded [batch, length] tokens, and return them with their padding mask."""
        positions = torch.arange(tokens.shape[1], device=tokens.device) if positioned else None
        return Memory(self(tokens, positions), tokens != self.pad)


class FrameEmbedding(nn.Module):
    """This layer embeds frame features. A learned placeholder replaces each missing frame."""

    def __init__(self, dimensions: Dimensions, width: int, frame_dropout: float) -> None:
        super().__init__()
        self.slots = max(dimensions.frames, 1)  # data without frames still gets one placeholder
        self.frame_dropout = frame_dropout
        self.placeholder = nn.Parameter(torch.randn(self.slots, width) * 0.1)
        self.projection = Linear(dimensions.frame_dim, width) if dimensions.frames else None

    def forward(self, batch: Batch) -> Memory:
        """Add each frame to its slot's placeholder, which also marks the frames' order."""
        return self.ordered(self.pictures(batch))

    def ordered(self, pictures: Tensor) -> Memory:
        return Memory.unpadded(self.placeholder + pictures)

    def pictures(self, batch: Batch) -> Tensor:
        """Return [batch, slots, width] projected frames, with zeros where there is none."""
        if self.projection is None or batch.frames is None or batch.has_frame is None:
            return self.placeholder.new_zeros(len(batch.context), *self.placeholder.shape)
        shown = batch.has_frame
        if self.training and self.frame_dropout:
            shown = shown & (torch.rand(len(shown), 1, device=shown.device) >= self.frame_dropout)
        return self.projection(batch.frames.to(self.placeholder.dtype)) * shown.unsqueeze(-1)


def zipf_output(width: int, vocabulary: int) -> nn.Linear:
    """Return an output layer whose bias follows Zipf's law: the commonest words come first.

    From a flat bias, a tanh before this layer saturates to take the bias's role, and then passes no
    gradient for hundreds of updates.
    """
    layer = Linear(width, vocabulary)
    layer.bias.data = -torch.arange(vocabulary).clamp(min=_FIRST_WORD).log()
    return layer


def output_layer(embedding: nn.Embedding, tied: bool) -> nn.Linear:
    """Return the projection onto the vocabulary. If `tied`, its weights are the embeddings."""
    vocabulary, width = embedding.weight.shape
    if not tied:
        return Linear(width, vocabulary)
    layer = zipf_output(width, vocabulary)
    layer.weight = embedding.weight
    return layer


def decoder_input(width: int, tied: bool) -> nn.Module:
    """Return a map that stops a shallow decoder with a tied output from repeating its input."""
    return Linear(width, width, bias=False) if tied else nn.Identity()
