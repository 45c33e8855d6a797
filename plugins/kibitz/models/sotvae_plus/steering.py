"""This module steers generation towards a sentiment, and away from repeating the context."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core import Dimensions

EITHER, NEW, REPEAT = NOVELTIES = range(3)
_REPEATED = 0.8  # the share of a comment's tokens that must match for it to be a repeat
_GAIN = 5.0  # most words are seen too rarely for weights of the usual scale to get far


def novelty(comment: Tensor, context: Tensor, pad: int) -> Tensor:
    """Return REPEAT for each comment that matches a span of its context, and NEW for the rest."""
    is_token = comment != pad  # the end token counts, so the context's comments must end in it
    spans = F.pad(context, (0, comment.shape[1] - 1), value=pad).unfold(1, comment.shape[1], 1)
    same = ((spans == comment.unsqueeze(1)) & is_token.unsqueeze(1)).sum(2).amax(1)
    return torch.where(same >= _REPEATED * is_token.sum(1), REPEAT, NEW)


class WordSentiments(nn.Module):
    """This bag-of-words sentiment classifier is cheap enough to score every next word.

    Steering by such a classifier is FUDGE (Yang and Klein, 2021).
    """

    def __init__(self, dimensions: Dimensions) -> None:
        super().__init__()
        self.pad, self.eos = dimensions.pad, dimensions.eos
        self.votes = nn.Parameter(torch.zeros(dimensions.vocabulary, dimensions.sentiments))

    def forward(self, comment: Tensor) -> Tensor:
        """Return [batch, sentiments] logits for comments that include their end token."""
        is_token = (comment != self.pad).unsqueeze(-1)
        votes = (F.embedding(comment, self.votes).float() * is_token).sum(1)
        return votes * _GAIN / is_token.sum(1).sqrt()

    def next_words(self, read: Tensor, length: int, sentiment: Tensor) -> Tensor:
        """Return [rows, vocabulary] log p(`sentiment`), if the comment ended with each word.

        `read` sums the votes of the `length` tokens so far, including the end token that opens
        them.
        """
        odds = (self.votes.T.float() * (_GAIN * (length + 1) ** -0.5)).softmax(0)
        odds[:, self.eos] = 1
        so_far = (read * (_GAIN * (length + 1) ** -0.5)).softmax(1)
        return (so_far.gather(1, sentiment[:, None]) * odds[sentiment] / (so_far @ odds)).log_()
