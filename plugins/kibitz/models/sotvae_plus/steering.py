"""What keeps a model that can copy from only copying, whatever sentiment it is asked for."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core import Dimensions

EITHER, NEW, REPEAT = NOVELTIES = range(3)
_REPEATED = 0.8  # of a comment's tokens
_GAIN = 5.0  # most words are seen too rarely for weights of the usual scale to get far


def novelty(comment: Tensor, context: Tensor, pad: int) -> Tensor:
    """[batch], REPEAT where a stretch of the context, in which comments end in EOS, is the same."""
    is_token = comment != pad
    stretches = F.pad(context, (0, comment.shape[1] - 1), value=pad).unfold(1, comment.shape[1], 1)
    same = ((stretches == comment.unsqueeze(1)) & is_token.unsqueeze(1)).sum(2).amax(1)
    return torch.where(same >= _REPEATED * is_token.sum(1), REPEAT, NEW)


class WordSentiments(nn.Module):
    """A comment's sentiment from its bag of words, so cheap that every next word can be weighed.

    Steering by such a classifier is FUDGE (Yang and Klein, 2021).
    """

    def __init__(self, dimensions: Dimensions) -> None:
        super().__init__()
        self.pad, self.eos = dimensions.pad, dimensions.eos
        self.votes = nn.Parameter(torch.zeros(dimensions.vocabulary, dimensions.sentiments))

    def forward(self, comment: Tensor) -> Tensor:
        """[batch, sentiments] logits, of comments that end in EOS."""
        is_token = (comment != self.pad).unsqueeze(-1)
        return (
            (F.embedding(comment, self.votes).float() * is_token).sum(1)
            * _GAIN
            / is_token.sum(1).sqrt()
        )

    def next_words(self, read: Tensor, length: int, sentiment: Tensor) -> Tensor:
        """[rows, vocabulary] log-probabilities of `sentiment`, if the comment ended with that word.

        `read` is the sum of the votes of the `length` tokens so far, the opening EOS among them.
        """
        odds = (self.votes.T.float() * (_GAIN * (length + 1) ** -0.5)).softmax(0)
        odds[:, self.eos] = 1
        so_far = (read * (_GAIN * (length + 1) ** -0.5)).softmax(1)
        return (so_far.gather(1, sentiment[:, None]) * odds[sentiment] / (so_far @ odds)).log_()
