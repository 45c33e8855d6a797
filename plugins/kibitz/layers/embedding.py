"""Word embeddings, shared by the encoders and the decoder."""

import math

import torch
from torch import Tensor, nn

from kibitz.layers.dropout import Dropout
from kibitz.layers.memory import Memory
from kibitz.text.vocabulary import PAD


class WordEmbedding(nn.Module):
    def __init__(self, vocabulary: int, width: int, dropout: float) -> None:
        super().__init__()
        self.width = width
        self.table = nn.Embedding(vocabulary, width, padding_idx=PAD)
        nn.init.normal_(self.table.weight, std=width**-0.5)
        self.dropout = Dropout(dropout)

    def forward(self, tokens: Tensor, positions: Tensor | None = None) -> Tensor:
        """[...] to [..., width], with sinusoids of `positions` added if they are given."""
        vectors = self.table(tokens) * math.sqrt(self.width)
        if positions is not None:
            rates = torch.logspace(0, -4, self.width // 2, device=tokens.device)
            angles = positions.unsqueeze(-1) * rates
            vectors = vectors + torch.cat([angles.sin(), angles.cos()], -1).to(vectors.dtype)
        return self.dropout(vectors)

    def sequence(self, tokens: Tensor, positioned: bool = True) -> Memory:
        """Of padded [batch, length] tokens."""
        positions = torch.arange(tokens.shape[1], device=tokens.device) if positioned else None
        return Memory(self(tokens, positions), tokens != PAD)


class ScaledEmbedding(nn.Embedding):
    """Its rows have length 1, as a tied output layer wants, and its outputs unit variance."""

    def __init__(self, vocabulary: int, width: int) -> None:
        super().__init__(vocabulary, width, PAD)
        nn.init.normal_(self.weight, std=width**-0.5)

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens) * math.sqrt(self.embedding_dim)
