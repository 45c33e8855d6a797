"""This module holds the marker that tells `stream_lm` about a comment before its first word."""

import torch
from torch import Tensor, nn

from kibitz.core import Dimensions
from kibitz.layers.ages import AGE_BUCKETS, LOG_BUCKETS
from kibitz.models.stream_lm.history import History

# A comment's tie to its history: not told, no rare word shared, a rare word shared, or a copy.
UNTOLD, APART, RELATED, COPY = TIES = range(4)
_COPIED = 0.5  # the share of a copy's pairs of tokens that stand in its history
_COMMON = 1 / 16  # of a dictionary, which lists the commonest words first


class Marker(nn.Module):
    """A Marker embeds the seconds since the last comment, the sentiment, and the tie.

    Training hides the last two part of the time, so scoring needs neither. Generation mostly
    asks for a related comment, which takes up the history's subject without copying it.
    """

    def __init__(self, dimensions: Dimensions, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self._dimensions = dropout, dimensions
        self.gap = nn.Embedding(AGE_BUCKETS, width)
        self.sentiment = nn.Embedding(1 + dimensions.sentiments, width)
        self.tie = nn.Embedding(len(TIES), width)

    def since_last(self, history: History) -> Tensor:
        return self.gap(history.times[:, 0] // LOG_BUCKETS)

    def forward(self, since_last: Tensor, sentiment: Tensor | None, tie: Tensor) -> Tensor:
        told = torch.zeros_like(tie) if sentiment is None else sentiment + 1
        return (since_last + self.sentiment(self._hide(told)) + self.tie(self._hide(tie))) / 2

    def tie_of(self, previous: Tensor, comment: Tensor, context: Tensor) -> Tensor:
        """Return each padded comment's tie. Every comment of `context` ends in the end token."""
        size, is_token = self._dimensions.vocabulary, comment != self._dimensions.pad
        before = context.roll(1, 1)
        before[:, 0] = self._dimensions.eos
        copied = _is_in(previous * size + comment, before * size + context) & is_token
        is_copy = copied.sum(1) > _COPIED * is_token.sum(1)
        is_related = (_is_in(comment, context) & is_token & self.is_rare(comment)).any(1)
        return torch.where(is_copy, COPY, torch.where(is_related, RELATED, APART))

    def is_rare(self, tokens: Tensor) -> Tensor:
        sizes = self._dimensions
        is_word = (tokens != sizes.pad) & (tokens != sizes.eos)
        return is_word & (tokens >= _COMMON * sizes.vocabulary)

    def _hide(self, values: Tensor) -> Tensor:
        if not self.training:
            return values
        return values.masked_fill(torch.rand(len(values), device=values.device) < self.dropout, 0)


def _is_in(values: Tensor, rows: Tensor) -> Tensor:
    return (values.unsqueeze(2) == rows.unsqueeze(1)).any(2)
