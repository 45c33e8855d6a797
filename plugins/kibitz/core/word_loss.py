"""This module computes the cross-entropy over the vocabulary, a slice of tokens at a time.

The logits are the largest tensor of a step by far. Taking each slice's gradient while it is still
in the cache is much faster on a CPU than keeping them all for the backward pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_CPU_SLICE, _GPU_SLICE = 256, 4096


@dataclass(frozen=True)
class Copying:
    """With a pointer, p(target) is exp(`written`) · p_vocabulary(target) + exp(`copied`)."""

    written: Tensor  # [tokens], the log of the share that is left to the vocabulary
    copied: Tensor  # [tokens], the log-probability of copying the target from the context


@dataclass(frozen=True)
class WordScores:
    """This record holds logits as their factors, so that a loss never needs all at once."""

    features: Tensor  # [tokens, width]; "tokens" are those of the batch, with padding removed
    weight: Tensor  # [vocabulary, width]
    bias: Tensor  # [vocabulary]
    targets: Tensor  # [tokens]
    copying: Copying | None = None

    @classmethod
    def of(cls, layer: Any, features: Tensor, targets: Tensor) -> "WordScores":
        """Take the weight, and the bias if there is one, from an output `layer`."""
        bias = getattr(layer, "bias", None)
        bias = layer.weight.new_zeros(len(layer.weight)) if bias is None else bias
        return cls(features, layer.weight, bias, targets)

    def logits(self) -> Tensor:
        return F.linear(self.features, self.weight, self.bias)


def word_nll(words: WordScores) -> Tensor:
    """Return the negative log-likelihood of the targets, summed, in fp32."""
    if not torch.is_grad_enabled():
        return token_nll(words).sum()
    if words.copying is None:
        return _SlicedCrossEntropy.apply(*_factors(words), words.targets, None)
    odds = words.copying.copied - words.copying.written
    total = _SlicedCrossEntropy.apply(*_factors(words), words.targets, odds)
    return total - words.copying.written.sum()


@torch.no_grad()
def token_nll(words: WordScores) -> Tensor:
    """Return the [tokens] negative log-likelihood of each target, without a gradient."""
    nll = torch.cat([nll for _, nll, _ in _slices(*_factors(words), words.targets)])
    if words.copying is None:
        return nll
    return -torch.logaddexp(words.copying.written - nll, words.copying.copied)


def _factors(words: WordScores) -> tuple[Tensor, Tensor, Tensor]:
    dtype = torch.bfloat16 if torch.is_autocast_enabled("cpu") else words.weight.dtype
    return words.features.to(dtype), words.weight.to(dtype), words.bias.to(dtype)


def _slices(
    features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor
) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Yield each slice's rows, their losses and their softmax."""
    size = _CPU_SLICE if features.is_cpu else _GPU_SLICE
    for start in range(0, len(targets), size):
        rows = slice(start, start + size)
        logits = F.linear(features[rows], weight, bias).float()
        softmax = logits.softmax(-1)
        # The largest probability gives the normaliser, and unlike the target's cannot underflow.
        normaliser = logits.amax(-1) - softmax.amax(-1).log()
        yield rows, normaliser - logits.gather(1, targets[rows, None]).squeeze(1), softmax


class _SlicedCrossEntropy(torch.autograd.Function):
    """This computes the loss and its gradients in one pass. `odds` are log-odds of copying."""

    @staticmethod
    def forward(
        ctx: Any,
        features: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        odds: Tensor | None,
    ) -> Tensor:
        total = features.new_zeros((), dtype=torch.float32)
        grad_features, grad_weight = torch.empty_like(features), torch.zeros_like(weight)
        grad_bias = torch.zeros_like(bias, dtype=torch.float32)
        grad_odds = None if odds is None else torch.empty_like(odds)
        for rows, nll, errors in _slices(features, weight, bias, targets):
            errors.scatter_add_(1, targets[rows, None], errors.new_full((len(nll), 1), -1))
            if odds is not None and grad_odds is not None:
                grad_odds[rows] = -(odds[rows] + nll).sigmoid()
                errors *= (1 + grad_odds[rows]).unsqueeze(1)  # the vocabulary's share of p(target)
                nll = -torch.logaddexp(-nll, odds[rows])
            total += nll.sum()
            grad_bias += errors.sum(0)
            errors = errors.to(weight.dtype)
            grad_features[rows] = errors @ weight
            grad_weight.addmm_(errors.T, features[rows])
        ctx.gradients = (grad_features, grad_weight, grad_bias, None, grad_odds)
        return total

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(None if each is None else each * upstream[0] for each in ctx.gradients)
