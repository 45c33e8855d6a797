"""This module sorts the ages of a context's comments into buckets, for an embedding to read."""

import torch
from torch import Tensor, nn

from kibitz.core.batch import UNKNOWN_AGE, Batch
from kibitz.layers.memory import Memory

LOG_BUCKETS = 20  # on a log scale, two for each doubling
AGE_BUCKETS = LOG_BUCKETS + 2  # the last two: a comment from after the moment, and an unknown age
_AGE_DROPOUT = 0.1  # so that a caller may leave the ages of speech out


def age_buckets(ages: Tensor, dropout: float | None) -> Tensor:
    """Map [batch, length] seconds to buckets. A share `dropout` of the rows lose their ages."""
    unknown = ages == UNKNOWN_AGE
    if dropout is not None:
        unknown = unknown | (torch.rand(len(ages), 1, device=ages.device) < dropout)
    buckets = log_buckets(ages).masked_fill(ages < 0, LOG_BUCKETS)
    return buckets.masked_fill(unknown, LOG_BUCKETS + 1)


def log_buckets(counts: Tensor) -> Tensor:
    return (2 * (counts.clamp(min=0) + 1).log2()).long().clamp(max=LOG_BUCKETS - 1)


class SpeechMarks(nn.Module):
    """This layer adds to each token of speech a vector that marks it so, and tells its age."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mark = nn.Parameter(torch.randn(width) * 0.3)
        self.ages = nn.Parameter(torch.randn(AGE_BUCKETS, width) * 0.3)

    def forward(self, words: Memory, batch: Batch) -> Memory:
        buckets = age_buckets(batch.context_ages(), _AGE_DROPOUT if self.training else None)
        marks = nn.functional.embedding(buckets, self.mark + self.ages)
        return Memory(words.states + marks * batch.speech_mask().unsqueeze(-1), words.is_token)
