"""This module computes a linear layer in int8, with the fastest kernel that the processor has.

The fast kernels are oneDNN's, which torch's compiler also calls. FBGEMM's are no faster, and need
torch's quantized tensors, which are deprecated.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

_HAS_AVX2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
HAS_KERNELS = _HAS_AVX2 and torch.backends.mkldnn.is_available()

_USUAL_ROWS = 256  # oneDNN lays the weights out for so many; any number then works
_BLOCK_ROWS = 64  # of a weight are quantized at once, so that they stay in the processor's cache
_ZERO = 128  # as an unsigned byte
_PLAIN_OUTPUT: tuple = (1.0, 0, torch.float32, "none", [], "")  # no rescaling, no activation
_ONE_BY_ONE = ([1, 1], [0, 0], [1, 1], 1)  # a convolution's stride, padding, dilation and groups


class Int8Linear(nn.Module):
    """This layer multiplies in int8, with a scale for each row of the weights and of the input.

    One scale for the whole input would be faster, but a comment would then depend on its batch.
    """

    def __init__(self, layer: nn.Linear, rows: Callable[[slice], Tensor] | None = None) -> None:
        """If `rows` is given, it returns the rows of the weight to use in place of the layer's."""
        super().__init__()
        kernel, weight = best_kernel(), layer.weight.detach()
        table = quantized_table(rows or weight.__getitem__, weight.shape, kernel.quantized)
        self._product = kernel(*table)
        self._bias = torch.zeros(()) if layer.bias is None else layer.bias.detach().float().clone()

    def forward(self, inputs: Tensor) -> Tensor:
        rows, scale = quantized(inputs.flatten(0, -2))
        products = self._product(rows)
        torch.addcmul(self._bias, products, scale, out=products)
        return products.unflatten(0, inputs.shape[:-1])


class Kernel:
    """A Kernel packs an int8 [outputs, inputs] weight once, and then multiplies int8 rows by it.

    This one runs on any processor, but on most it is a plain loop, far slower than fp32.
    """

    def __init__(self, integers: Tensor, scale: Tensor) -> None:
        self._width = integers.shape[1]
        self._scale, self._zeros = scale[:, 0], torch.zeros(len(scale), dtype=torch.long)
        self._weight = self._packed(integers)

    def __reduce__(self) -> tuple[type, tuple[Tensor, Tensor]]:
        """A packed weight cannot be read, but its product with the identity gives it back."""
        integers = self(torch.eye(self._width, dtype=torch.int8)) / self._scale
        return type(self), (integers.round_().T.to(torch.int8).contiguous(), self._scale[:, None])

    @staticmethod
    def quantized(weight: Tensor) -> tuple[Tensor, Tensor]:
        return quantized(weight)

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

    @staticmethod
    def quantized(weight: Tensor) -> tuple[Tensor, Tensor]:
        """AVX2 adds two neighbouring products in 16 bits, which hold little over 255 * 128.

        So the sum of each pair of weights must fit a byte too, even after rounding up.
        """
        return quantized(weight, _magnitude(weight[:, :-1:2] + weight[:, 1::2]) * (127 / 126))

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
    products = _VNNIKernel(*quantized(ones))((127 * ones).to(torch.int8))
    return _VNNIKernel if torch.allclose(products, 127 * 64 * ones) else _AVX2Kernel


def quantized(rows: Tensor, least_range: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
    """Return int8 rows and their [rows, 1] scales."""
    scale = _magnitude(rows).clamp_(min=least_range).clamp_(min=1e-20) / 127
    return (rows / scale).round_().to(torch.int8).contiguous(), scale


def quantized_table(
    rows: Callable[[slice], Tensor], shape: torch.Size, quantize: Callable = quantized
) -> tuple[Tensor, Tensor]:
    """Quantize a matrix of this shape a few rows at a time, so that it is never whole in fp32."""
    # glibc cannot reuse torch's aligned blocks for others of the same size, but it can NumPy's.
    integers, scale = torch.from_numpy(np.empty(shape, np.int8)), torch.empty(shape[0], 1)
    for start in range(0, shape[0], _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        integers[block], scale[block] = quantize(rows(block))
    return integers, scale


def _magnitude(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))


def _unsigned(rows: Tensor) -> Tensor:
    """Add 128 in place, by flipping a bit. That is faster than rounding straight to uint8.

    With signed inputs, oneDNN can fall back on a far slower kernel.
    """
    return rows.view(torch.uint8).bitwise_xor_(_ZERO)
