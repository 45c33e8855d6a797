"""This module computes a linear layer in int8, with the fastest kernel that the processor has.

The fast kernels are oneDNN's, which torch's compiler also calls. FBGEMM's are no faster, and need
torch's quantized tensors, which are deprecated.
"""

from functools import cache

import torch
from torch import Tensor, nn

_HAS_AVX2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
HAS_KERNELS = _HAS_AVX2 and torch.backends.mkldnn.is_available()

_USUAL_ROWS = 256  # oneDNN lays the weights out for so many; any number then works
_ZERO = 128  # as an unsigned byte
_PLAIN_OUTPUT: tuple = (1.0, 0, torch.float32, "none", [], "")  # no rescaling, no activation
_ONE_BY_ONE = ([1, 1], [0, 0], [1, 1], 1)  # a convolution's stride, padding, dilation and groups


class Int8Linear(nn.Module):
    """This layer multiplies in int8, with a scale for each row of the weights and of the input.

    One scale for the whole input would be faster, but a comment would then depend on its batch.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._product = best_kernel()(layer.weight.detach())
        self._bias = torch.zeros(()) if layer.bias is None else layer.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        rows, scale = _quantized(inputs.flatten(0, -2), 127)
        products = self._product(rows)
        torch.addcmul(self._bias, products, scale, out=products)
        return products.unflatten(0, inputs.shape[:-1])


class Kernel:
    """A Kernel quantizes an [outputs, inputs] weight once, and then multiplies int8 rows by it.

    This one runs on any processor, but on most it is a plain loop, far slower than fp32.
    """

    largest_weight = 127

    def __init__(self, weight: Tensor) -> None:
        integers, scale = _quantized(weight, self.largest_weight)
        self._scale, self._zeros = scale[:, 0], torch.zeros(len(weight), dtype=torch.long)
        self._weight = self._packed(integers)

    def _packed(self, weight: Tensor) -> Tensor:
        return weight.T.contiguous()

    def __call__(self, rows: Tensor) -> Tensor:
        """Return `rows @ weight.T` in fp32. This may overwrite `rows`."""
        return torch._int_mm(rows, self._weight) * self._scale


class _VNNIKernel(Kernel):
    """This is oneDNN's matrix product, for a processor with the int8 instructions VNNI."""

    def _packed(self, weight: Tensor) -> Tensor:
        return torch.ops.onednn.qlinear_prepack(weight, [_USUAL_ROWS, weight.shape[1]])

    def __call__(self, rows: Tensor) -> Tensor:
        weight = (self._weight, self._scale, self._zeros, None)
        return torch.ops.onednn.qlinear_pointwise(
            _unsigned(rows), 1.0, _ZERO, *weight, *_PLAIN_OUTPUT
        )


class _AVX2Kernel(Kernel):
    """This is oneDNN's 1 by 1 convolution, on a picture whose one line of pixels is the rows.

    Without VNNI, oneDNN's matrix product packs the weights again in each call, which takes most of
    the time when there are few rows. Its convolution keeps them packed.
    """

    largest_weight = 64  # AVX2 adds two products in 16 bits, which hold little over 2 * 255 * 64

    def _packed(self, weight: Tensor) -> Tensor:
        shape = [1, weight.shape[1], 1, _USUAL_ROWS]
        return torch.ops.onednn.qconv_prepack(
            weight[:, :, None, None], self._scale, 1.0, _ZERO, *_ONE_BY_ONE, shape
        )

    def __call__(self, rows: Tensor) -> Tensor:
        if not len(rows):  # a picture cannot be empty
            return torch.zeros(0, len(self._scale))
        picture = _unsigned(rows)[None, None].permute(0, 3, 1, 2)  # channels last, so not copied
        weight = (self._weight, self._scale, self._zeros, None)
        products = torch.ops.onednn.qconv2d_pointwise(
            picture, 1.0, _ZERO, *weight, *_ONE_BY_ONE, *_PLAIN_OUTPUT
        )
        return products[0, :, 0].T


@cache
def best_kernel() -> type[Kernel]:
    """Return the kernel for this processor. Without VNNI, the largest products come out wrong.

    That tells more than the processor's flags do, since ONEDNN_MAX_CPU_ISA can turn VNNI off.
    """
    if not HAS_KERNELS:
        return Kernel
    ones = torch.ones(64, 64)
    products = _VNNIKernel(ones)((127 * ones).to(torch.int8))
    return _VNNIKernel if torch.allclose(products, 127 * 64 * ones) else _AVX2Kernel


def _quantized(rows: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    """Return int8 rows whose magnitude is at most `largest`, and their [rows, 1] scales."""
    magnitude = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    scale = magnitude.clamp_(min=1e-20) / largest
    return (rows / scale).round_().to(torch.int8).contiguous(), scale


def _unsigned(rows: Tensor) -> Tensor:
    """Add 128 in place, by flipping a bit. That is faster than rounding straight to uint8.

    With signed inputs, oneDNN can fall back on a far slower kernel.
    """
    return rows.view(torch.uint8).bitwise_xor_(_ZERO)
