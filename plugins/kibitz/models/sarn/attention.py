"""This is SARN's attention and readout, which turn a word's latent into the output's input."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from kibitz.core.rows import Packing
from kibitz.layers.dropout import Dropout
from kibitz.layers.first_weights import init_identity
from kibitz.layers.memory import Memory
from kibitz.layers.recurrent import BiLSTMOutput
from kibitz.models.sarn.config import SARNConfig


@dataclass(frozen=True)
class Post:
    """This record holds an encoded post, as the keys and values of attention."""

    values: Memory
    keys: Tensor  # [batch, post tokens, attention_dim]


class DotScores(nn.Module):
    """This module scores the post's tokens as the paper does, by an inner product."""

    def __init__(self, config: SARNConfig) -> None:
        super().__init__()
        self.query = nn.Linear(config.latent_dim, config.attention_dim)

    def forward(self, keys: Tensor, latents: Tensor, words: Tensor, packing: Packing) -> Tensor:
        return packing.pack(packing.unpack(self.query(latents)) @ keys.transpose(1, 2))


class AdditiveScores(nn.Module):
    """This module scores additively, as the authors' code does. It also reads the previous word."""

    def __init__(self, config: SARNConfig) -> None:
        super().__init__()
        self.query = nn.Linear(config.latent_dim + config.embed_dim, config.attention_dim)
        self.score = nn.Linear(config.attention_dim, 1, bias=False)

    def forward(self, keys: Tensor, latents: Tensor, words: Tensor, packing: Packing) -> Tensor:
        queries = self.query(torch.cat([latents, words], -1)).unsqueeze(1)
        return self.score((queries + packing.spread(keys)).tanh()).squeeze(-1)


class StochasticAttention(nn.Module):
    """This attention's query is a word's latent, so that its weights are random (Eq. 3)."""

    def __init__(self, config: SARNConfig) -> None:
        super().__init__()
        self.key = nn.Linear(2 * config.hidden_dim, config.attention_dim, bias=False)
        self.scores = DotScores(config) if config.attention == "dot" else AdditiveScores(config)
        self.residual = config.residual

    def prepare(self, reading: BiLSTMOutput, words: Tensor) -> Post:
        """Compute the keys. With a residual, each value also holds its word's embedding."""
        values = torch.cat([reading.states, words], -1) if self.residual else reading.states
        return Post(Memory(values, reading.is_token), self.key(reading.states))

    def forward(
        self, post: Post, latents: Tensor, words: Tensor, packing: Packing
    ) -> tuple[Tensor, Tensor]:
        """Return each packed token's context vector c_t, and its [post tokens] weights."""
        scores = self.scores(post.keys, latents, words, packing).float()
        weights = scores.masked_fill(~packing.spread(post.values.is_token), -torch.inf).softmax(-1)
        states = post.values.states
        return packing.pack(packing.unpack(weights.to(states.dtype)) @ states), weights


class Readout(nn.Sequential):
    """This is the MLP of Eq. 8, which maps c_t, s_t and z_t to the output layer's input.

    With a residual, the attended embeddings skip both the post's LSTM and the hidden layer.
    """

    def __init__(self, config: SARNConfig) -> None:
        hidden = nn.Linear(3 * config.hidden_dim + config.latent_dim, config.mlp_dim)
        super().__init__(hidden, nn.Tanh(), Dropout(config.dropout))
        self.width = config.embed_dim if config.tied else config.mlp_dim
        self.narrowing = nn.Linear(config.mlp_dim, self.width) if config.tied else nn.Identity()
        self.skip = nn.Linear(config.embed_dim, self.width, bias=False) if config.residual else None

    def init_identity_skip(self) -> None:
        if self.skip is not None:
            init_identity(self.skip.weight)

    def forward(self, attended: Tensor, states: Tensor, latents: Tensor) -> Tensor:  # type: ignore[override]
        hidden, tanh, dropout, *_ = self
        read, words = attended.tensor_split([2 * states.shape[-1]], -1)
        features = self.narrowing(dropout(tanh(hidden(torch.cat([read, states, latents], -1)))))
        return features if self.skip is None else features + self.skip(words)
