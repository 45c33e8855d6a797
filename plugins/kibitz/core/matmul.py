"""This module sends large fp32 matrix products to oneDNN, on a CPU with AVX-512.

torch gives them to MKL, which is half as fast there on an AMD processor. Small models keep MKL:
oneDNN compiles a kernel for each new shape, which would cost them more than it saves. With AVX2
alone the two are equally fast. `torch.compile` is slower than either, and needs a C++ compiler.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

NARROWEST = 256  # the least width of a weight that is worth a kernel of its own
_HAS_KERNELS = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def suits_onednn(weight: Tensor) -> bool:
    return (
        min(weight.shape) >= NARROWEST
        and _HAS_KERNELS
        and weight.is_cpu
        and weight.dtype == torch.float32
        and bool(torch.backends.mkldnn.enabled)
        and not torch.is_autocast_enabled("cpu")
    )


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return what `F.linear` would."""
    if suits_onednn(weight) and inputs.numel():
        return _OneDNNLinear.apply(inputs, weight, bias)
    return F.linear(inputs, weight, bias)


class Linear(nn.Linear):
    """This is torch's linear layer, computed by `linear`."""

    def forward(self, inputs: Tensor) -> Tensor:
        return linear(inputs, self.weight, self.bias)


def weight_gradient(errors: Tensor, inputs: Tensor) -> Tensor:
    """Return `errors.T @ inputs`. oneDNN copies a transposed left side, so that is the smaller."""
    if errors.shape[1] <= inputs.shape[1]:
        return _product(errors.T, inputs.T)
    return _product(inputs.T, errors.T).T


def _product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `left @ right.T + bias`."""
    return torch.ops.mkldnn._linear_pointwise(left, right, bias, "none", [], "")


class _OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        errors = upstream[0].reshape(-1, len(weight)).contiguous()
        rows = inputs.reshape(len(errors), -1).contiguous()
        return (
            _product(errors, weight.T).view(inputs.shape) if needed[0] else None,
            weight_gradient(errors, rows) if needed[1] else None,
            errors.sum(0) if needed[2] else None,
        )
