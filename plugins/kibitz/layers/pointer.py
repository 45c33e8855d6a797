"""This module copies from the context, by a pointer with a sentinel (Merity et al., 2017)."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core import Dimensions
from kibitz.core.rows import Packing
from kibitz.core.word_loss import Copying
from kibitz.layers.memory import Memory

HISTORY = 3  # of the tokens just written, how many are compared with those before a position
_ALMOST_ZERO = 1e-30  # stands for a probability of 0, whose log has no gradient


def histories(tokens: Tensor) -> Tensor:
    """Map [batch, length] to [batch, length, HISTORY]: each token, then those before it."""
    return F.pad(tokens, (HISTORY - 1, 0), value=-1).unfold(1, HISTORY, 1).flip(-1)


@dataclass(frozen=True)
class CopySource:
    """This record holds a context in the form that the pointer copies from."""

    keys: Memory
    tokens: Tensor  # [batch, length], with each separator replaced by the end token
    before: Tensor  # [batch, length, HISTORY], the history that each token follows
    prior: Tensor | None = None  # [batch, length], added to each position's score

    @cached_property
    def first_positions(self) -> Tensor:
        """Return, as [batch, length], where each position's token first occurs."""
        return (self.tokens.unsqueeze(2) == self.tokens.unsqueeze(1)).byte().argmax(2)

    def copying(self, weights: Tensor, targets: Tensor, packing: Packing) -> Copying:
        """Return what the loss needs: the sentinel's weight, and that of copying each target."""
        is_target = packing.spread(self.tokens) == targets.unsqueeze(1)
        copied = (weights[:, 1:].exp() * is_target).sum(1)
        return Copying(weights[:, 0], (copied + _ALMOST_ZERO).log())

    def with_copies(self, logits: Tensor, weights: Tensor, packing: Packing) -> Tensor:
        """Return the logits of writing or copying each word. Only the context's words change."""
        tokens, first_positions = packing.spread(self.tokens), packing.spread(self.first_positions)
        shares = weights[:, 1:].exp()
        totals = torch.zeros_like(shares).scatter_add_(1, first_positions, shares)  # for each word
        copied = totals.gather(1, first_positions).log()
        log_probs = logits.log_softmax(-1, dtype=torch.float32)
        either = torch.logaddexp(log_probs.gather(1, tokens), copied - weights[:, :1])
        return log_probs.scatter_(1, tokens, either)


class Pointer(nn.Module):
    """A Pointer weighs the context's positions against a sentinel, which stands for the vocabulary.

    As in CopyNet, it favours positions that follow the tokens just written. Learning that from
    embeddings alone would take many examples of each word, and names are rare.
    """

    def __init__(self, width: int, dimensions: Dimensions) -> None:
        super().__init__()
        self.separator, self.eos = dimensions.separator, dimensions.eos
        self.sizes = [width // 2, HISTORY, 1 + HISTORY]
        self.key = nn.Linear(width, width // 2, bias=False)
        self.query = nn.Linear(width, sum(self.sizes))

    def prepare(self, context: Tensor, text: Memory) -> CopySource:
        return self.source(context, Memory(self.key(text.states), text.is_token))

    def source(self, context: Tensor, keys: Memory, prior: Tensor | None = None) -> CopySource:
        """This is `prepare` for a caller that has applied `self.key` itself."""
        tokens = context.masked_fill(context == self.separator, self.eos)
        before = histories(F.pad(tokens[:, :-1], (1, 0), value=self.eos))
        return CopySource(keys, tokens, before, prior)

    def forward(
        self, source: CopySource, states: Tensor, history: Tensor, packing: Packing
    ) -> Tensor:
        """Return [tokens, 1 + context tokens] log-weights, padding removed, sentinel first."""
        queries, bonuses, sentinel = self.query(states).split(self.sizes, -1)
        queries = queries * self.sizes[0] ** -0.5  # after the product, fp16 could overflow
        # In this order, the keys' gradient needs no transposing, and they are the larger by far.
        scores = packing.pack((source.keys.states @ packing.unpack(queries).mT).mT).float()

        if source.prior is not None:
            scores = scores + packing.spread(source.prior)

        same = packing.spread(source.before) == history.unsqueeze(1)
        follows = same.cumprod(-1, dtype=torch.uint8).float()
        scores = scores + (follows * (2 + bonuses.float()).unsqueeze(1)).sum(-1)
        scores = scores.masked_fill(~packing.spread(source.keys.is_token), -torch.inf)
        # The sentinel starts with about half of the weight, in a context of 100 tokens.
        sentinel = 5 + sentinel[:, :1].float() + (sentinel[:, 1:] * follows.amax(1)).sum(1, True)
        return torch.cat([sentinel, scores], 1).log_softmax(-1)
