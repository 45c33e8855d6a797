"""What the output layer reads: the paper's MLP of the attended post, the state and the latent."""

import torch
from torch import Tensor, nn

from kibitz.layers.dropout import Dropout
from kibitz.layers.first_weights import pass_through
from kibitz.models.sarn.config import SARNConfig


class Readout(nn.Sequential):
    """With a residual, the attended embeddings pass round the post's LSTM and the hidden layer."""

    def __init__(self, config: SARNConfig) -> None:
        hidden = nn.Linear(3 * config.hidden_dim + config.latent_dim, config.mlp_dim)
        super().__init__(hidden, nn.Tanh(), Dropout(config.dropout))
        self.width = config.embed_dim if config.tied else config.mlp_dim
        self.narrowing = nn.Linear(config.mlp_dim, self.width) if config.tied else nn.Identity()
        self.skip = nn.Linear(config.embed_dim, self.width, bias=False) if config.residual else None

    def open(self) -> None:
        if self.skip is not None:
            pass_through(self.skip.weight)

    def forward(self, attended: Tensor, states: Tensor, latents: Tensor) -> Tensor:  # type: ignore[override]
        hidden, tanh, dropout, *_ = self
        read, words = attended.tensor_split([2 * states.shape[-1]], -1)
        features = self.narrowing(dropout(tanh(hidden(torch.cat([read, states, latents], -1)))))
        return features if self.skip is None else features + self.skip(words)
