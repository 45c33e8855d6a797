"""Cross-entropy over the vocabulary, a slice of tokens at a time.

The logits are the largest tensor of a step by far. Taking each slice's gradient while it is still
in the cache is much faster on a CPU than keeping them all for the backward pass.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from kibitz.layers.records import WordScores

_SLICE = 256


def word_nll(words: WordScores) -> Tensor:
    """The negative log-likelihood of the targets, summed, in fp32."""
    return _SlicedCrossEntropy.apply(
        words.features, words.weight, words.bias, words.targets, torch.is_grad_enabled()
    )


class _SlicedCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, learning: bool
    ) -> Tensor:
        total = features.new_zeros((), dtype=torch.float32)
        if learning:
            ctx.gradients = [torch.zeros_like(tensor) for tensor in (features, weight, bias)]
        for start in range(0, len(targets), _SLICE):
            rows = slice(start, start + _SLICE)
            log_probs = F.linear(features[rows], weight, bias).log_softmax(-1, dtype=torch.float32)
            total += F.nll_loss(log_probs, targets[rows], reduction="sum")
            if learning:
                errors = log_probs.exp_()  # the softmax, less one at each target
                errors[torch.arange(len(errors)), targets[rows]] -= 1
                errors = errors.to(weight.dtype)
                of_features, of_weight, of_bias = ctx.gradients
                of_features[rows] = errors @ weight
                of_weight.addmm_(errors.T, features[rows].to(weight.dtype))
                of_bias += errors.sum(0)
        return total

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        return (*(gradient * upstream[0] for gradient in ctx.gradients), None, None)
