"""A level of SARN's hierarchy: a latent vector given a condition, or a stand-in with no noise."""

import torch
from torch import Tensor, nn

from kibitz.core import Draw, Gaussian, Latent, WordScores
from kibitz.layers.embedding import zipf_output
from kibitz.layers.recurrent import mlp
from kibitz.models.sarn.config import SARNConfig


class StochasticLevel(nn.Module):
    def __init__(
        self, name: str, config: SARNConfig, condition_dim: int, evidence_dim: int, vocabulary: int
    ) -> None:
        super().__init__()
        self.name = name
        self.prior = mlp(condition_dim, config.mlp_dim, 2 * config.latent_dim)
        self.posterior = mlp(condition_dim + evidence_dim, config.mlp_dim, 2 * config.latent_dim)
        # Predicting words from the latent alone keeps it from vanishing (Eq. 14 and 15).
        self.guess = nn.Sequential(
            nn.Linear(config.latent_dim, config.auxiliary_dim),
            nn.Tanh(),
            zipf_output(config.auxiliary_dim, vocabulary),
        )

    def infer(self, condition: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        """A latent from the posterior, and that posterior's parameters for `terms`."""
        parameters = self.posterior(torch.cat([condition, evidence], -1))
        return _gaussian(parameters).sample(), parameters

    def draw(self, condition: Tensor, draw: Draw, step: int = 0) -> Tensor:
        prior = _gaussian(self.prior(condition))
        return prior.sample(draw.normal(prior.mean.shape[-1], self.name, step))

    def terms(self, condition: Tensor, latent: Tensor, parameters: Tensor) -> dict[str, Latent]:
        posterior, prior = _gaussian(parameters), _gaussian(self.prior(condition))
        level = Latent(posterior, prior, sample=latent, per_token=self.name == "word")
        return {f"kl_{self.name}": level}

    def word_scores(self, latent: Tensor, targets: Tensor) -> WordScores | None:
        return WordScores.of(self.guess[-1], self.guess[:-1](latent), targets)


class FixedLevel(nn.Module):
    def __init__(self, config: SARNConfig, condition_dim: int) -> None:
        super().__init__()
        self.projection = nn.Linear(condition_dim, config.latent_dim)

    def infer(self, condition: Tensor, evidence: Tensor) -> tuple[Tensor, Tensor]:
        return self.projection(condition), condition[:, :0]

    def draw(self, condition: Tensor, draw: Draw, step: int = 0) -> Tensor:
        return self.projection(condition)

    def terms(self, condition: Tensor, latent: Tensor, parameters: Tensor) -> dict[str, Latent]:
        return {}

    def word_scores(self, latent: Tensor, targets: Tensor) -> WordScores | None:
        return None


def _gaussian(parameters: Tensor) -> Gaussian:
    return Gaussian(*parameters.chunk(2, -1))
