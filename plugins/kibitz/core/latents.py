"""This module holds the diagonal Gaussians of latent variables, and their KL divergence."""

from dataclasses import dataclass

import torch
from torch import Tensor

_ACTIVE_VARIANCE = 0.01
_LOG_VARIANCE_LIMIT = 16.0  # within it, a sample fits in fp16 and a KL fits in fp32


@dataclass(frozen=True)
class Gaussian:
    """This is a diagonal Gaussian. It computes in fp32, because variances overflow in fp16."""

    mean: Tensor
    log_variance: Tensor

    def sample(self, noise: Tensor | None = None) -> Tensor:
        """Return mean + std · `noise` (So-TVAE's Eq. 24, SARN's Eq. 12), or draw new noise."""
        mean = self.mean.float()
        noise = torch.randn_like(mean) if noise is None else noise
        return (mean + (self._log_variance() / 2).exp() * noise).to(self.mean.dtype)

    def standardized(self, points: Tensor) -> Tensor:
        """Return how far `points` are from the mean, in standard deviations."""
        return (points.float() - self.mean.float()) * (-self._log_variance() / 2).exp()

    def kl(self, other: "Gaussian") -> Tensor:
        """Return KL(self ‖ other), summed over the last axis."""
        log_ratio = self._log_variance() - other._log_variance()
        offset = other.standardized(self.mean)
        return (log_ratio.exp() - log_ratio - 1 + offset.square()).sum(-1) / 2

    def log_density(self, points: Tensor) -> Tensor:
        """Return the log-density, summed over the last axis, without the constant in 2π."""
        return -(self.standardized(points).square() + self._log_variance()).sum(-1) / 2

    def _log_variance(self) -> Tensor:
        return self.log_variance.float().clamp(-_LOG_VARIANCE_LIMIT, _LOG_VARIANCE_LIMIT)


def mix(components: Tensor, weights: Tensor) -> Tensor:
    """Sum [batch, components, size] with [batch, components] weights (So-TVAE's Eq. 25)."""
    return (components * weights.unsqueeze(-1)).sum(1)


@dataclass(frozen=True)
class Latent:
    """A Latent holds the posterior and the prior of one level, both [rows, ..., latent]."""

    posterior: Gaussian
    prior: Gaussian
    weights: Tensor | None = None  # [rows, components], where the middle axis is a mixture's
    sample: Tensor | None = None  # from the posterior: the one that the words were scored under
    per_token: bool = False  # whether each row is a token (padding removed), not a comment

    def kl(self) -> Tensor:
        """Return the [rows] KL. A mixture's components count by weight (So-TVAE's Eq. 19)."""
        return self._weighted(self.posterior.kl(self.prior).unsqueeze(-1)).squeeze(-1)

    def log_ratio(self) -> Tensor:
        """Return the [rows] values of log prior(`sample`) - log posterior(`sample`)."""
        assert self.sample is not None
        ratio = self.prior.log_density(self.sample) - self.posterior.log_density(self.sample)
        return self._weighted(ratio.unsqueeze(-1)).squeeze(-1)

    def active_units(self) -> Tensor:
        """Count the dimensions in which the posterior mean varies from one row to another."""
        offsets = self._weighted(self.prior.standardized(self.posterior.mean)).detach()
        return (offsets.var(0, correction=0) > _ACTIVE_VARIANCE).sum().float()

    def _weighted(self, values: Tensor) -> Tensor:
        return values if self.weights is None else mix(values, self.weights)
