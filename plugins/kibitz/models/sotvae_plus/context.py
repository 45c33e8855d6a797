"""This module holds a context encoder that is fast enough for dozens of comments."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core.batch import UNKNOWN_AGE
from kibitz.layers.memory import Memory

_BUCKETS = 20  # on a log scale, two for each doubling
_AGES = _BUCKETS + 2  # the last two: a comment from after the moment, and an unknown age


class ContextEncoder(nn.Module):
    """This encoder adds to each token the one before it, its age, and its distance to the end."""

    def __init__(self, width: int, age_dropout: float) -> None:
        super().__init__()
        self.age_dropout = age_dropout
        self.ages = nn.Parameter(torch.randn(_AGES, 1, width) * 0.3)
        self.distances = nn.Parameter(torch.randn(_BUCKETS, width) * 0.3)
        self.before = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, words: Memory, ages: Tensor) -> Memory:
        unknown = ages == UNKNOWN_AGE
        if self.training:
            unknown = unknown | (torch.rand(len(ages), 1, device=ages.device) < self.age_dropout)
        ages = _log_bucket(ages).masked_fill(ages < 0, _BUCKETS).masked_fill(unknown, _BUCKETS + 1)
        distances = _log_bucket(words.is_token.sum(1, keepdim=True) - words.is_token.cumsum(1))
        times = F.embedding(ages * _BUCKETS + distances, (self.ages + self.distances).flatten(0, 1))

        before = F.pad(self.before(words.states[:, :-1]), (0, 0, 1, 0))
        return Memory(self.norm(words.states + before + times), words.is_token)


def _log_bucket(counts: Tensor) -> Tensor:
    return (2 * (counts.clamp(min=0) + 1).log2()).long().clamp(max=_BUCKETS - 1)
