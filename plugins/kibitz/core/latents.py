"""This module holds the diagonal Gaussians of latent variables, and their KL divergence."""

from dataclasses import dataclass

import torch
from torch import Tensor

_ACTIVE_VARIANCE = 0.01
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


@dataclass(frozen=True)
class Latent:
    """One level of latent variables; both Gaussians are [rows, ..., latent]."""

    posterior: Gaussian
    prior: Gaussian
    weights: Tensor | None = None  # [rows, components], where the middle axis is a mixture's
    sample: Tensor | None = None  # from the posterior: the one that the words were scored under
    per_token: bool = False  # whether its rows are the packed tokens, and not the comments

    def kl(self) -> Tensor:
        """[rows]. A mixture's components are weighted by the sentiment (So-TVAE's Eq. 19)."""
        return self._weighted(self.posterior.kl(self.prior).unsqueeze(-1)).squeeze(-1)

    def log_ratio(self) -> Tensor:
        """[rows], the log of the prior's density over the posterior's, at `sample`."""
        assert self.sample is not None
        ratio = self.prior.log_density(self.sample) - self.posterior.log_density(self.sample)
        return self._weighted(ratio.unsqueeze(-1)).squeeze(-1)

    def active_units(self) -> Tensor:
        """How many dimensions of the posterior mean move from one row to another."""
        offsets = self._weighted(self.prior.standardized(self.posterior.mean)).detach()
        return (offsets.var(0, correction=0) > _ACTIVE_VARIANCE).sum().float()

    def _weighted(self, values: Tensor) -> Tensor:
        return values if self.weights is None else mix(values, self.weights)
