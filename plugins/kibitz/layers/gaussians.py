"""Diagonal Gaussians, and the mixture with one component for each sentiment."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_MEANS_SEED = 0


@dataclass(frozen=True)
class Gaussian:
    """Arithmetic is in fp32 whatever the model's precision: variances overflow half floats."""

    mean: Tensor
    log_variance: Tensor

    def sample(self, noise: Tensor | None = None) -> Tensor:
        """Reparameterised (Eq. 24), from standard normal `noise` if it is given."""
        mean = self.mean.float()
        noise = torch.randn_like(mean) if noise is None else noise
        return (mean + (self.log_variance.float() / 2).exp() * noise).to(self.mean.dtype)

    def offset_from(self, other: "Gaussian") -> Tensor:
        """The distance between the means, in standard deviations of `other`."""
        return (self.mean.float() - other.mean.float()) * (-other.log_variance.float() / 2).exp()

    def kl(self, other: "Gaussian") -> Tensor:
        """KL(self ‖ other), summed over the last axis."""
        log_ratio = self.log_variance.float() - other.log_variance.float()
        return (log_ratio.exp() - log_ratio - 1 + self.offset_from(other).square()).sum(-1) / 2


def mix(components: Tensor, weights: Tensor) -> Tensor:
    """Eq. 25: [batch, components, size] weighted by [batch, components]."""
    return (components * weights.unsqueeze(-1)).sum(1)


class SentimentMixture(nn.Module):
    """The prior of Eq. 5, and posteriors with the same components (Eq. 8)."""

    means: Tensor

    def __init__(self, sentiments: int, latent_dim: int, std: float, width: int) -> None:
        super().__init__()
        self.std = std
        generator = torch.Generator().manual_seed(_MEANS_SEED)
        directions = torch.randn(sentiments, latent_dim, generator=generator)
        self.register_buffer("means", F.normalize(directions, dim=-1))
        self.heads = nn.Linear(width, sentiments * 2 * latent_dim)
        nn.init.normal_(self.heads.weight, std=0.1 * width**-0.5)
        nn.init.zeros_(self.heads.bias)

    def prior(self, rows: int) -> Gaussian:
        """[rows, sentiments, latent]"""
        means = self.means.expand(rows, -1, -1)
        return Gaussian(means, torch.full_like(means, self.std**2).log())

    def posterior(self, summary: Tensor) -> Gaussian:
        """[rows, width] to [rows, sentiments, latent].

        The heads give offsets from the prior, so that training starts near a KL of 0 and not of
        several hundred nats.
        """
        prior = self.prior(len(summary))
        shift, log_scale = self.heads(summary).unflatten(-1, (len(self.means), -1)).chunk(2, -1)
        return Gaussian(prior.mean + self.std * shift, prior.log_variance + log_scale)
