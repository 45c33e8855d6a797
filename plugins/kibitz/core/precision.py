"""This module chooses a precision for a device, and converts a model to it for inference."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from kibitz.core import int8
from kibitz.errors import KibitzError

logger = logging.getLogger(__name__)

AUTO, FP32, BF16, FP16, INT8 = PRECISIONS = ("auto", "fp32", "bf16", "fp16", "int8")
DTYPES = {FP32: torch.float32, BF16: torch.bfloat16, FP16: torch.float16, INT8: torch.int8}
ModelT = TypeVar("ModelT", bound=nn.Module)

_FEWEST_INT8_WEIGHTS = 256 * 256  # in a smaller layer, quantizing costs more than it saves
_LARGE_BACKBONE = 300e6  # weights; from here on, fp32 is too slow and too large for a CPU
_OPENING_IN: ContextVar[str] = ContextVar("the precision of the model being opened", default=FP32)


def is_native(precision: str) -> bool:
    """Tell whether this CPU is fast in `precision`. fp16 is for GPUs."""
    if precision == INT8:
        return int8.HAS_KERNELS
    return torch.cpu._is_avx512_bf16_supported() if precision == BF16 else precision != FP16


def resolve(precision: str, device: torch.device) -> str:
    """Check a precision and return it. `auto` becomes bfloat16 on a CPU that has it, or fp32."""
    if precision not in PRECISIONS:
        raise KibitzError(f"no precision {precision!r}; choose {', '.join(PRECISIONS)}")
    if precision == AUTO:
        return BF16 if device.type == "cpu" and is_native(BF16) else FP32
    if precision == INT8 and device.type != "cpu":
        raise KibitzError("--precision int8 is for a CPU; on a GPU, use bf16 or fp16")
    if device.type == "cpu" and not is_native(precision):
        logger.warning("This processor has no fast %s products, so fp32 is faster.", precision)
    return precision


@contextmanager
def bfloat16_autocast(device: torch.device) -> Iterator[None]:
    """Compute a training pass in bfloat16. Without AVX-512, oneDNN has no LSTM for it.

    oneDNN itself cannot be asked, since torch for Apple's processors is built without it.
    """
    was_enabled = torch.backends.mkldnn.enabled
    if device.type == "cpu" and torch.backends.cpu.get_cpu_capability() != "AVX512":
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        with torch.autocast(device.type, torch.bfloat16):
            yield
    finally:
        torch.backends.mkldnn.enabled = was_enabled


def default_device(precision: str = AUTO) -> str:
    return "cuda" if torch.cuda.is_available() and precision != INT8 else "cpu"


@contextmanager
def opening_in(precision: str, device: str) -> Iterator[None]:
    """Tell a model that is built in this block how it will run. It may then skip fp32."""
    token = _OPENING_IN.set(precision if torch.device(device).type == "cpu" else FP32)
    try:
        yield
    finally:
        _OPENING_IN.reset(token)


def opens_in_int8(weights: int) -> bool:
    """Tell whether a pretrained backbone with so many weights is to be read straight into int8."""
    is_large = weights >= _LARGE_BACKBONE and is_native(INT8)
    return _OPENING_IN.get() == INT8 or (_OPENING_IN.get() == AUTO and is_large)


def placed(model: ModelT, device: str, precision: str) -> ModelT:
    """Move a model for inference. In half precision, a GPU gets no fp32 copy of it."""
    if torch.device(device).type != "cpu" and precision in (BF16, FP16):
        model = model.to(DTYPES[precision])
    return model.to(device)


def reduced(model: ModelT, precision: str) -> ModelT:
    """Return the model, or a copy of it, for inference in `precision`.

    On a GPU, and in fp16, the whole copy is converted, as by fairseq's --fp16. Otherwise only its
    linear layers are, and its LSTMs to bfloat16 where that is native; the other weights are shared.
    In int8, small layers stay in fp32.
    """
    device = next(model.parameters()).device
    precision = resolve(precision, device)
    if precision == FP32 or getattr(model, "is_int8", False):
        return model
    if precision == FP16 or device.type != "cpu":
        is_converted = next(model.parameters()).dtype == DTYPES[precision]
        return model if is_converted else deepcopy(model).to(DTYPES[precision])
    linears = _layers(model, nn.Linear)
    if precision == INT8:
        linears = [layer for layer in linears if layer.weight.numel() >= _FEWEST_INT8_WEIGHTS]
    convert = _Bfloat16Linear if precision == BF16 else int8.Int8Linear
    copies: dict[int, Any] = {id(tensor): tensor for tensor in model.parameters()}
    copies |= {id(layer): convert(layer) for layer in linears}
    if is_native(BF16):
        copies |= {id(layer): _Bfloat16LSTM(layer) for layer in _layers(model, nn.LSTM)}
    return deepcopy(model, copies)


def _layers(module: nn.Module, kind: type[ModelT]) -> list[ModelT]:
    if isinstance(module, kind):
        return [module]
    if type(module).__module__.startswith(("fairseq.", "peft.")):  # these read weights directly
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
