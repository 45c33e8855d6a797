"""This module steers generation towards a sentiment, a word at a time."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core import Dimensions, Draw

_GAIN = 5.0  # most words are seen too rarely for weights of the usual scale to get far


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

    def steer(
        self, logits: Tensor, read: Tensor, tokens: Tensor, length: int, draw: Draw | None
    ) -> tuple[Tensor, Tensor]:
        """Return a step's logits as `draw` steers them, and `read` plus the votes of `tokens`."""
        if not (draw and draw.steering):
            return logits, read
        assert draw.sentiment is not None
        read = read + self.votes[tokens].float()
        return logits.add(self.next_words(read, length, draw.sentiment), alpha=draw.steering), read

    def next_words(self, read: Tensor, length: int, sentiment: Tensor) -> Tensor:
        """Return [rows, vocabulary] log p(`sentiment`), if the comment ended with each word.

        `read` sums the votes of the `length` tokens so far, including the end token that opens
        them.
        """
        odds = (self.votes.T.float() * (_GAIN * (length + 1) ** -0.5)).softmax(0)
        odds[:, self.eos] = 1
        so_far = (read * (_GAIN * (length + 1) ** -0.5)).softmax(1)
        return (so_far.gather(1, sentiment[:, None]) * odds[sentiment] / (so_far @ odds)).log_()
