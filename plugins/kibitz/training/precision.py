"""This module lowers precision on a CPU: bfloat16 in training, bfloat16 or int8 in inference."""

import logging
from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from kibitz.errors import KibitzError

logger = logging.getLogger(__name__)

AUTO, FP32, BF16, INT8 = PRECISIONS = ("auto", "fp32", "bf16", "int8")
ModelT = TypeVar("ModelT", bound=nn.Module)


def is_native(precision: str) -> bool:
    """Tell whether this CPU has instructions for `precision`. Without them, fp32 is faster."""
    checks = {BF16: torch.cpu._is_avx512_bf16_supported, INT8: torch.cpu._is_vnni_supported}
    return precision not in checks or checks[precision]()


def resolve(precision: str, device: torch.device) -> str:
    """Check a precision and return it. `auto` becomes bfloat16 on a CPU that has it, or fp32."""
    if precision not in PRECISIONS:
        raise KibitzError(f"no precision {precision!r}; choose {', '.join(PRECISIONS)}")
    if precision == AUTO:
        return BF16 if device.type == "cpu" and is_native(BF16) else FP32
    if precision != FP32 and device.type != "cpu":
        raise KibitzError(f"--precision {precision} is for a CPU; on a GPU, use fairseq's --fp16")
    if not is_native(precision):
        logger.warning("This processor has no %s instructions, so fp32 is faster.", precision)
    return precision


def reduced(model: ModelT, precision: str) -> ModelT:
    """Return a copy of the model for inference, with its linear layers in `precision`.

    Its LSTMs are in bfloat16 where that is native. All other weights are shared with `model`.
    """
    precision = resolve(precision, next(model.parameters()).device)
    if precision == FP32:
        return model
    layer_class = _Bfloat16Linear if precision == BF16 else _Int8Linear
    copies: dict[int, Any] = {id(tensor): tensor for tensor in model.parameters()}
    copies |= {id(layer): layer_class(layer) for layer in _layers(model, nn.Linear)}
    if is_native(BF16):
        copies |= {id(layer): _Bfloat16LSTM(layer) for layer in _layers(model, nn.LSTM)}
    return deepcopy(model, copies)


def _layers(module: nn.Module, kind: type[ModelT]) -> list[ModelT]:
    if isinstance(module, kind):
        return [module]
    if type(module).__module__.startswith("fairseq."):  # these read their layers' weights directly
        return []
    return [layer for child in module.children() for layer in _layers(child, kind)]


class _Bfloat16Linear(nn.Module):
    """This layer prepares its weights for the kernel once. Autocast would do so in every call."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight = layer.weight.detach().bfloat16()
        self._bias = None if layer.bias is None else layer.bias.detach().bfloat16()
        if is_native(BF16):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 256)

    def forward(self, inputs: Tensor) -> Tensor:
        operands = (inputs.bfloat16(), self._weight, self._bias)
        if self._weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(*operands, "none", [], "").float()
        return nn.functional.linear(*operands).float()


class _Bfloat16LSTM(nn.Module):
    def __init__(self, layer: nn.LSTM) -> None:
        super().__init__()
        self._layer, self.num_layers = deepcopy(layer).bfloat16(), layer.num_layers

    def forward(self, inputs: Tensor, state: tuple[Tensor, ...] | None = None) -> Any:
        state = state and tuple(part.bfloat16() for part in state)
        outputs, last = self._layer(inputs.bfloat16(), state)
        return outputs.float(), tuple(part.float() for part in last)


class _Int8Linear(nn.Module):
    """This layer multiplies in int8, with a scale for each row of the weights and the input."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight, scale = _quantized(layer.weight.detach())
        self._weight, self._scale = weight.T.contiguous(), scale.T
        self._bias = scale.new_zeros(()) if layer.bias is None else layer.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        rows, scale = _quantized(inputs.flatten(0, -2))
        products = torch._int_mm(rows, self._weight).float().mul_(scale)
        torch.addcmul(self._bias, products, self._scale, out=products)
        return products.unflatten(0, inputs.shape[:-1])


def _quantized(rows: Tensor) -> tuple[Tensor, Tensor]:
    largest = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True))
    scale = largest.clamp_(min=1e-20) / 127
    return (rows / scale).round_().to(torch.int8), scale
