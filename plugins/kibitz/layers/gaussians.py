"""Diagonal Gaussians, and a mixture of them with fixed components."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_MEANS_SEED = 0
_LOG_VARIANCE_LIMIT = 16.0  # within it, a sample fits a half float and a KL fits a single one


@dataclass(frozen=True)
class Gaussian:
    """Arithmetic is in fp32 whatever the model's precision: variances overflow half floats."""

    mean: Tensor
    log_variance: Tensor

    def sample(self, noise: Tensor | None = None) -> Tensor:
        """Reparameterised (Eq. 24), from standard normal `noise` if it is given."""
        mean = self.mean.float()
        noise = torch.randn_like(mean) if noise is None else noise
        return (mean + (self._log_variance() / 2).exp() * noise).to(self.mean.dtype)

    def standardized(self, points: Tensor) -> Tensor:
        """How far `points` are from the mean, in standard deviations."""
        return (points.float() - self.mean.float()) * (-self._log_variance() / 2).exp()

    def kl(self, other: "Gaussian") -> Tensor:
        """KL(self ‖ other), summed over the last axis."""
        log_ratio = self._log_variance() - other._log_variance()
        offset = other.standardized(self.mean)
        return (log_ratio.exp() - log_ratio - 1 + offset.square()).sum(-1) / 2

    def log_density(self, points: Tensor) -> Tensor:
        """Summed over the last axis, less the constant that all Gaussians of a size share."""
        return -(self.standardized(points).square() + self._log_variance()).sum(-1) / 2

    def _log_variance(self) -> Tensor:
        return self.log_variance.float().clamp(-_LOG_VARIANCE_LIMIT, _LOG_VARIANCE_LIMIT)


def mix(components: Tensor, weights: Tensor) -> Tensor:
    """Eq. 25: [batch, components, size] weighted by [batch, components]."""
    return (components * weights.unsqueeze(-1)).sum(1)


def unit_vectors(count: int, size: int) -> Tensor:
    """Random directions, the same in every run."""
    generator = torch.Generator().manual_seed(_MEANS_SEED)
    return F.normalize(torch.randn(count, size, generator=generator), dim=-1)


class GaussianMixture(nn.Module):
    """The prior of Eq. 5, and posteriors with the same components (Eq. 8)."""

    means: Tensor  # [components, latent]

    def __init__(self, means: Tensor, std: float, width: int) -> None:
        super().__init__()
        self.std = std
        self.register_buffer("means", means)
        self.heads = nn.Linear(width, 2 * means.numel())
        nn.init.normal_(self.heads.weight, std=0.1 * width**-0.5)
        nn.init.zeros_(self.heads.bias)

    def prior(self, rows: int) -> Gaussian:
        """[rows, components, latent]"""
        means = self.means.float().expand(rows, -1, -1)
        return Gaussian(means, torch.full_like(means, self.std**2).log())

    def posterior(self, summary: Tensor) -> Gaussian:
        """[rows, width] to [rows, components, latent].

        The heads give offsets from the prior, so that training starts near a KL of 0 and not of
        several hundred nats.
        """
        prior = self.prior(len(summary))
        offsets = self.heads(summary).float().unflatten(-1, (len(self.means), -1))
        shift, log_scale = offsets.chunk(2, -1)
        return Gaussian(prior.mean + self.std * shift, prior.log_variance + log_scale)
