"""This module computes the cross-entropy over the vocabulary, a slice of tokens at a time.

The logits are the largest tensor of a step by far. Taking each slice's gradient while it is still
in the cache is much faster on a CPU than keeping them all for the backward pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kibitz.core.matmul import linear, suits_onednn, weight_gradient
from kibitz.core.rows import to_device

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

    def sampled(self, needed: np.ndarray, size: int) -> "WordScores":
        """Return a sampled softmax (Jean et al., 2015), which estimates this one for training.

        It keeps the `size` commonest words and the `needed` ones, which must include the targets.
        `size` of the others are drawn, and weighted to stand for them all.
        """
        words = len(self.weight)
        kept = np.union1d(np.arange(min(size, words)), needed)
        others = np.setdiff1d(np.arange(words), kept, assume_unique=True)
        if len(others) <= size:
            return self
        drawn = others[torch.randperm(len(others))[:size].numpy()]
        rows = to_device(np.append(kept, drawn), self.weight.device)
        bias = self.bias.index_select(0, rows) + F.pad(
            self.bias.new_full((size,), log(len(others) / size)), (len(kept), 0)
        )
        places = torch.searchsorted(rows[: len(kept)], self.targets)
        return replace(self, weight=self.weight.index_select(0, rows), bias=bias, targets=places)

    def logits(self) -> Tensor:
        return linear(self.features, self.weight, self.bias)


@dataclass(frozen=True)
class WordLogits:
    """This record holds whole logits, from a model whose output layer is not ours to slice."""

    logits: Tensor  # [tokens, vocabulary]
    targets: Tensor  # [tokens]
    NO_TARGET: ClassVar[int] = -100  # torch gives this target no loss

    def nll(self) -> Tensor:
        return F.cross_entropy(self.logits.float(), self.targets, reduction="none")


def word_nll(words: WordScores | WordLogits) -> Tensor:
    """Return the negative log-likelihood of the targets, summed, in fp32."""
    if isinstance(words, WordLogits):
        return words.nll().sum()
    if not torch.is_grad_enabled():
        return token_nll(words).sum()
    if words.copying is None:
        return _SlicedCrossEntropy.apply(*_factors(words), words.targets, None)
    odds = words.copying.copied - words.copying.written
    total = _SlicedCrossEntropy.apply(*_factors(words), words.targets, odds)
    return total - words.copying.written.sum()


@torch.no_grad()
def token_nll(words: WordScores | WordLogits) -> Tensor:
    """Return the [tokens] negative log-likelihood of each target, without a gradient."""
    if isinstance(words, WordLogits):
        return words.nll()
    nll = torch.cat([nll for _, nll, _ in _slices(*_factors(words), words.targets)])
    if words.copying is None:
        return nll
    return -torch.logaddexp(words.copying.written - nll, words.copying.copied)


def _factors(words: WordScores) -> tuple[Tensor, Tensor, Tensor]:
    kind, dtype = words.features.device.type, words.weight.dtype
    if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
        dtype = torch.get_autocast_dtype(kind)
    return words.features.to(dtype), words.weight.to(dtype), words.bias.to(dtype)


def _slices(
    features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor
) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Yield each slice's rows, their losses and their softmax."""
    size = _CPU_SLICE if features.is_cpu else _GPU_SLICE
    for start in range(0, len(targets), size):
        rows = slice(start, start + size)
        logits = linear(features[rows], weight, bias).float()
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
        grad_features, by_onednn = torch.empty_like(features), suits_onednn(weight)
        # `weight_gradient` returns a transposed matrix, which adds fastest to another.
        grad_weight = weight.new_zeros(weight.T.shape).T if by_onednn else torch.zeros_like(weight)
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
            grad_features[rows] = linear(errors, weight.T)
            if by_onednn:
                grad_weight += weight_gradient(errors, features[rows].contiguous())
            else:
                grad_weight.addmm_(errors.T, features[rows])
        ctx.gradients = (grad_features, grad_weight, grad_bias, None, grad_odds)
        return total

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        return tuple(None if each is None else each * upstream[0] for each in ctx.gradients)
