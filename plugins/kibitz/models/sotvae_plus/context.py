"""A context encoder that is light enough for dozens of comments."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core.batch import UNKNOWN_AGE
from kibitz.layers.memory import Memory

_STEPS = 20  # of half an octave each
_AGES = _STEPS + 2  # the last two: a comment from after the moment, and an unknown age


class ContextEncoder(nn.Module):
    """Each token knows the one before it, its age, and how far it is from the context's end."""

    def __init__(self, width: int, age_dropout: float) -> None:
        super().__init__()
        self.age_dropout = age_dropout
        self.ages = nn.Parameter(torch.randn(_AGES, 1, width) * 0.3)
        self.distances = nn.Parameter(torch.randn(_STEPS, width) * 0.3)
        self.before = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, words: Memory, ages: Tensor) -> Memory:
        unknown = ages == UNKNOWN_AGE
        if self.training:
            unknown = unknown | (torch.rand(len(ages), 1, device=ages.device) < self.age_dropout)
        ages = _steps(ages).masked_fill(ages < 0, _STEPS).masked_fill(unknown, _STEPS + 1)
        distances = _steps(words.is_token.sum(1, keepdim=True) - words.is_token.cumsum(1))
        times = F.embedding(ages * _STEPS + distances, (self.ages + self.distances).flatten(0, 1))

        before = F.pad(self.before(words.states[:, :-1]), (0, 0, 1, 0))
        return Memory(self.norm(words.states + before + times), words.is_token)


def _steps(counts: Tensor) -> Tensor:
    return (2 * (counts.clamp(min=0) + 1).log2()).long().clamp(max=_STEPS - 1)
