"""This module holds one level of SARN's latents: the discourse's z_d, or each word's z_t."""

import torch
from torch import Tensor, nn

from kibitz.core import Draw, Gaussian, Latent, WordScores
from kibitz.layers.embedding import zipf_output
from kibitz.layers.recurrent import mlp
from kibitz.models.sarn.config import SARNConfig


class StochasticLevel(nn.Module):
    """This level has a Gaussian prior given a condition, and a posterior given evidence too.

    For z_d, the condition is the post and the evidence is the reply. For z_t, the condition is the
    decoder's state and the evidence is the next word.
    """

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
        """Sample (Eq. 12) the posterior (Eq. 9 and 10). Also return its parameters for `terms`."""
        parameters = self.posterior(torch.cat([condition, evidence], -1))
        return _gaussian(parameters).sample(), parameters

    def draw(self, condition: Tensor, draw: Draw, step: int = 0) -> Tensor:
        """Sample the prior: Eq. 4 and 5 for the discourse, and Eq. 7 for a word."""
        prior = _gaussian(self.prior(condition))
        return prior.sample(draw.normal(prior.mean.shape[-1], self.name, step))

    def terms(self, condition: Tensor, latent: Tensor, parameters: Tensor) -> dict[str, Latent]:
        """Return the posterior and the prior, for this level's KL in Eq. 11 and 13."""
        posterior, prior = _gaussian(parameters), _gaussian(self.prior(condition))
        level = Latent(posterior, prior, sample=latent, per_token=self.name == "word")
        return {f"kl_{self.name}": level}

    def word_scores(self, latent: Tensor, targets: Tensor) -> WordScores | None:
        return WordScores.of(self.guess[-1], self.guess[:-1](latent), targets)


class FixedLevel(nn.Module):
    """This deterministic layer replaces a level that `vrnn` or `cvrnn` does not have."""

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
