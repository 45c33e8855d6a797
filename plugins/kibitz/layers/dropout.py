"""This module holds a dropout layer that is faster than torch's on a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Module):
    """This dropout draws one 64-bit number for four elements. torch draws four, on one core."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and values.is_cpu and 0 < self.rate < 1):
            return F.dropout(values, self.rate, self.training)
        numbers = torch.empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = numbers.view(torch.int16)[: values.numel()].view(values.shape)
        kept = draws >= int(self.rate * _LEVELS) - _LEVELS // 2
        return values * kept.view(torch.uint8).to(values.dtype).div_(1 - self.rate)
