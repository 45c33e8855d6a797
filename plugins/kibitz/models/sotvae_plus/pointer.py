"""Copying from the context: a pointer with a sentinel (Merity et al., 2017)."""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kibitz.core import Dimensions
from kibitz.core.rows import Packing
from kibitz.core.word_loss import Copying
from kibitz.layers.memory import Memory

REACH = 3  # of the tokens just written, how many are compared with those before a position
_NEVER = 1e-30  # stands for a probability of 0, whose log has no gradient


def histories(tokens: Tensor) -> Tensor:
    """[batch, length] to [batch, length, REACH]: each token, then the ones before it."""
    return F.pad(tokens, (REACH - 1, 0), value=-1).unfold(1, REACH, 1).flip(-1)


@dataclass(frozen=True)
class CopySource:
    keys: Memory
    tokens: Tensor  # [batch, length], with every comment ending as a written one does
    before: Tensor  # [batch, length, REACH], the history that each token follows

    @cached_property
    def firsts(self) -> Tensor:
        """[batch, length], the first position that holds each position's token."""
        return (self.tokens.unsqueeze(2) == self.tokens.unsqueeze(1)).byte().argmax(2)


class Pointer(nn.Module):
    """Weighs the context's positions against a sentinel, which stands for the vocabulary.

    As in CopyNet, it knows where the context goes on from the tokens just written. Learning that
    from embeddings alone would take many sightings of each word, and names are rare.
    """

    def __init__(self, width: int, dimensions: Dimensions) -> None:
        super().__init__()
        self.separator, self.eos = dimensions.separator, dimensions.eos
        self.sizes = [width // 2, REACH, 1 + REACH]
        self.key = nn.Linear(width, width // 2, bias=False)
        self.query = nn.Linear(width, sum(self.sizes))

    def prepare(self, context: Tensor, text: Memory) -> CopySource:
        tokens = context.masked_fill(context == self.separator, self.eos)
        before = histories(F.pad(tokens[:, :-1], (1, 0), value=self.eos))
        return CopySource(Memory(self.key(text.states), text.is_token), tokens, before)

    def forward(
        self, source: CopySource, states: Tensor, history: Tensor, packing: Packing
    ) -> Tensor:
        """[real tokens, 1 + context tokens] log-weights, the sentinel's first."""
        queries, bonuses, sentinel = self.query(states).split(self.sizes, -1)
        scores = packing.pack(packing.unpack(queries) @ source.keys.states.transpose(1, 2))
        scores = scores.float() * self.sizes[0] ** -0.5

        follows = (packing.spread(source.before) == history.unsqueeze(1)).cumprod(-1).float()
        scores = scores + (follows * (2 + bonuses.float()).unsqueeze(1)).sum(-1)
        scores = scores.masked_fill(~packing.spread(source.keys.is_token), -torch.inf)
        # The sentinel starts with about half of the weight, in a context of 100 tokens.
        sentinel = 5 + sentinel[:, :1].float() + (sentinel[:, 1:] * follows.amax(1)).sum(1, True)
        return torch.cat([sentinel, scores], 1).log_softmax(-1)


def copying(weights: Tensor, source: CopySource, targets: Tensor, packing: Packing) -> Copying:
    is_target = packing.spread(source.tokens) == targets.unsqueeze(1)
    copied = (weights[:, 1:].exp() * is_target).sum(1)
    return Copying(weights[:, 0], (copied + _NEVER).log())


def with_copies(logits: Tensor, weights: Tensor, source: CopySource, packing: Packing) -> Tensor:
    """The logits of writing or copying each word. Only the context's own words change."""
    tokens, firsts = packing.spread(source.tokens), packing.spread(source.firsts)
    shares = weights[:, 1:].exp()
    copied = torch.zeros_like(shares).scatter_add_(1, firsts, shares).gather(1, firsts).log()
    log_probs = logits.log_softmax(-1, dtype=torch.float32)
    either = torch.logaddexp(log_probs.gather(1, tokens), copied - weights[:, :1])
    return log_probs.scatter_(1, tokens, either)
