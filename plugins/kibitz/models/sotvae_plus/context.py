"""This module encodes a context of dozens of comments quickly, and finds what repeats it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.layers.ages import AGE_BUCKETS, LOG_BUCKETS, age_buckets, log_buckets
from kibitz.layers.memory import Memory

EITHER, NEW, REPEAT = NOVELTIES = range(3)
_REPEATED = 0.8  # the share of a comment's tokens that must match for it to be a repeat


class ContextEncoder(nn.Module):
    """This encoder adds to each token the one before it, its age, and its distance to the end."""

    def __init__(self, width: int, age_dropout: float) -> None:
        super().__init__()
        self.age_dropout = age_dropout
        self.ages = nn.Parameter(torch.randn(AGE_BUCKETS, 1, width) * 0.3)
        self.distances = nn.Parameter(torch.randn(LOG_BUCKETS, width) * 0.3)
        self.before = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, words: Memory, ages: Tensor) -> Memory:
        ages = age_buckets(ages, self.age_dropout if self.training else None)
        distances = log_buckets(words.is_token.sum(1, keepdim=True) - words.is_token.cumsum(1))
        times = F.embedding(
            ages * LOG_BUCKETS + distances, (self.ages + self.distances).flatten(0, 1)
        )

        before = F.pad(self.before(words.states[:, :-1]), (0, 0, 1, 0))
        return Memory(self.norm(words.states + before + times), words.is_token)


def novelty(comment: Tensor, context: Tensor, pad: int) -> Tensor:
    """Return REPEAT for each comment that matches a span of its context, and NEW for the rest."""
    is_token = comment != pad  # the end token counts, so the context's comments must end in it
    spans = F.pad(context, (0, comment.shape[1] - 1), value=pad).unfold(1, comment.shape[1], 1)
    same = ((spans == comment.unsqueeze(1)) & is_token.unsqueeze(1)).sum(2).amax(1)
    return torch.where(same >= _REPEATED * is_token.sum(1), REPEAT, NEW)
