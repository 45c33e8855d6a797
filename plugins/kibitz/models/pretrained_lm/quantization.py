"""This module turns a backbone into int8, one layer at a time, straight from its mapped files.

A few of a language model's activations are thousands of times larger than the rest, and one scale
for the whole row would round the rest to zero. So each layer's inputs and weights are rotated
alike first. That keeps their product, and spreads each large value over many places.
"""

import ctypes
import math
import mmap
from collections import Counter
from functools import cache, partial
from typing import Any

import scipy.linalg
import torch
from torch import Tensor, nn

from kibitz.core.int8 import Int8Linear, quantized_table
from kibitz.errors import KibitzError

_BLOCK = 64  # so many neighbouring values are rotated together


@torch.no_grad()
def in_int8(model: Any) -> Any:
    """Convert a `transformers` model in place, with LoRA's updates merged, and return it.

    Linear layers and the token embedding become int8, and everything else fp32.
    """
    updates = {
        layer.base_layer: (layer.lora_B[name].weight * scaling, layer.lora_A[name].weight)
        for layer in model.modules()
        if hasattr(layer, "lora_A")
        for name, scaling in layer.scaling.items()
    }
    model = model.unload() if updates else model
    embedding = model.get_input_embeddings()
    users = Counter(each.data_ptr() for _, each in model.named_parameters(remove_duplicate=False))
    layers = [
        (name, layer)
        for name, layer in model.named_modules(remove_duplicate=False)
        if layer is embedding or type(layer) is nn.Linear
    ]
    layers.sort(key=lambda each: each[1].weight.numel())
    while layers:  # the largest goes first, while there is the most room for its copies
        name, layer = layers.pop()
        if layer is embedding:
            model.set_submodule(name, _Embedding(layer))
        else:
            model.set_submodule(name, _Linear(layer, updates.pop(layer, None)))
        users[layer.weight.data_ptr()] -= 1
        if not users[layer.weight.data_ptr()]:
            _release(layer.weight)
    return model.float()


@torch.no_grad()
def train_in_int8(model: Any) -> None:
    """Make the frozen linear layers multiply in int8, both ways, and drop their fp32 weights.

    The output layer stays in fp32. Its gradient is spread over many unlikely words, which int8
    would round to nothing.
    """
    output = model.get_output_embeddings()
    if not output.weight.is_cpu:
        raise KibitzError("--int8-training is for a CPU; on a GPU, use --bf16 or --fp16")
    for layer in model.modules():
        if type(layer) is nn.Linear and layer is not output and not layer.weight.requires_grad:
            weight = layer.weight
            back = nn.Linear(layer.out_features, layer.in_features, bias=False, device="meta")
            back.weight = nn.Parameter(weight.T.contiguous())
            products = _Linear(layer, None), _Linear(back, None)
            layer.forward = partial(_FrozenProduct.apply, *products)  # type: ignore[method-assign]
            weight.data = weight.new_zeros(()).expand_as(weight)


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, forth: nn.Module, back: nn.Module, inputs: Tensor) -> Tensor:
        ctx.back = back
        return forth(inputs)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[None, None, Tensor]:
        return None, None, ctx.back(upstream[0])


class _Linear(Int8Linear):
    def __init__(self, layer: nn.Linear, update: tuple[Tensor, Tensor] | None) -> None:
        def rows(block: slice) -> Tensor:
            weight = layer.weight[block].float()
            return _rotated(weight.addmm(update[0][block], update[1]) if update else weight)

        super().__init__(layer, rows)

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(_rotated(inputs))


class _Embedding(nn.Module):
    """This table holds what the layer gives for each token, since some layers scale their rows."""

    def __init__(self, layer: nn.Embedding) -> None:
        super().__init__()
        self.num_embeddings, tokens = layer.num_embeddings, torch.arange(layer.num_embeddings)
        self._rows, self._scales = quantized_table(
            lambda block: _rotated(layer(tokens[block]).float()), layer.weight.shape
        )

    def forward(self, tokens: Tensor) -> Tensor:
        return _rotated(self._rows[tokens] * self._scales[tokens])


def _rotated(rows: Tensor) -> Tensor:
    """Multiply each block of each row by a Hadamard matrix. Doing so again undoes it."""
    size = math.gcd(rows.shape[-1], _BLOCK)
    return (rows.reshape(-1, size) @ _hadamard(size)).view(rows.shape)


@cache
def _hadamard(size: int) -> Tensor:
    return torch.tensor(scipy.linalg.hadamard(size) / math.sqrt(size), dtype=torch.float32)


def _release(weight: Tensor) -> None:
    """Give back the pages of a weight that is no longer used.

    They would otherwise count as ours for as long as any part of their file is mapped.
    """
    start = weight.data_ptr() + -weight.data_ptr() % mmap.PAGESIZE
    pages = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE
    if pages > 0 and hasattr(mmap, "MADV_DONTNEED"):  # Windows has no such call
        size = ctypes.c_size_t(pages * mmap.PAGESIZE)
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), size, mmap.MADV_DONTNEED)
