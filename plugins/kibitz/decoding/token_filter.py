"""This module masks the tokens that may not come next in a comment."""

import unicodedata
from collections.abc import Collection
from functools import lru_cache

import torch
from torch import Tensor, nn

from kibitz.decoding.blocklist import Blocklist
from kibitz.errors import KibitzError
from kibitz.text import Vocabulary

_LONGEST_RUN = 10  # a longer run of one character, as in 哈哈哈哈 or 23333, counts as a loop


class _TokenTraits:
    """This table tells, for each token of a vocabulary, what its text looks like."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.surfaces = [vocabulary.tokenizer.surface(symbol) for symbol in vocabulary.symbols]
        self.unseen = torch.ones(len(vocabulary), dtype=torch.bool)
        seen = [index for word, index in vocabulary.word_ids.items() if vocabulary.counts[word]]
        self.unseen[[vocabulary.eos, *seen]] = False
        self.blank = torch.tensor([_is_blank(surface) for surface in self.surfaces])
        self.spaced = torch.tensor([surface.startswith(" ") for surface in self.surfaces])
        self.widths = torch.tensor([len(surface.strip()) for surface in self.surfaces])
        # Viewers repeat any mark or digit, but only some letters: those with a token like 哈哈哈.
        codes = torch.tensor([_run_character(surface) for surface in self.surfaces])
        letters = torch.tensor([surface.strip().isalpha() for surface in self.surfaces])
        self.run_character = codes * (~letters | torch.isin(codes, codes[self.widths >= 3]))


_traits_of = lru_cache(4)(_TokenTraits)


class TokenFilter(nn.Module):
    """This filter bans markers like `<unk>`, empty comments, repeated n-grams and blocked words.

    It takes the place of fairseq's n-gram blocker, the one hook that sees each step's scores. That
    blocker compares against the padding at the end of its buffer, so on a CPU it blocks nothing.
    """

    def __init__(
        self, vocabulary: Vocabulary, max_tokens: int, ngram: int, block_words: Collection[str]
    ) -> None:
        super().__init__()
        self._max_tokens, self._ngram, self._eos = max_tokens, ngram, vocabulary.eos
        self._traits = traits = _traits_of(vocabulary)
        self._blocklist = Blocklist(block_words, traits.surfaces) if block_words else None

        never = traits.unseen.clone()
        if self._blocklist:
            never[[token for token in self._blocklist.always if token != self._eos]] = True
        never_first = never | traits.blank
        never_first[self._eos] = True
        if never_first.all():
            raise KibitzError("the blocked words leave the model no word to write")
        self._never, self._never_first = never.nonzero()[:, 0], never_first.nonzero()[:, 0]
        self._space, self._spaced = traits.blank & traits.spaced, traits.spaced.nonzero().T

    def forward(
        self, tokens: Tensor, scores: Tensor, bsz: int, beam_size: int, step: int
    ) -> Tensor:
        """Mask [rows, vocabulary] `scores` in place; `tokens` starts with one that is not text."""
        if step >= self._max_tokens:  # fairseq has left only the end of the comment
            return scores
        written = tokens[:, 1 : step + 1].cpu()
        scores[:, self._never if step else self._never_first] = -torch.inf
        if step:  # a doubled space would let a blocked phrase through
            scores[self._space[written[:, -1]].nonzero(), self._spaced] = -torch.inf
        if 0 < self._ngram <= step:
            scores[self._repeats(written)] = -torch.inf
        if self._blocklist:
            for row, so_far in enumerate(written.tolist()):
                blocked = [t for t in self._blocklist.after(so_far) if t != self._eos]
                scores[row, blocked] = -torch.inf
        return scores

    def _repeats(self, written: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows and tokens that would repeat an n-gram, except in a short run."""
        grams = written.unfold(1, self._ngram, 1)
        tail = written[:, written.shape[1] - self._ngram + 1 :].unsqueeze(1)
        rows, starts = (grams[:, :, :-1] == tail).all(-1).nonzero(as_tuple=True)
        repeats = grams[rows, starts, -1]

        character, backwards = self._traits.run_character[repeats], written[rows].flip(1)
        in_run = (self._traits.run_character[backwards] == character.unsqueeze(1)).cumprod(1)
        so_far = (in_run * self._traits.widths[backwards]).sum(1)
        banned = (character == 0) | (so_far == 0) | (so_far >= _LONGEST_RUN)
        return rows[banned], repeats[banned]


def _is_blank(surface: str) -> bool:
    """Tell whether a text has only spaces, joiners and combining marks."""
    return all(unicodedata.category(char) in ("Zs", "Cf", "Mn", "Me") for char in surface)


def _run_character(surface: str) -> int:
    """Return the code of a token's only character, or 0 for several or for a word like "I"."""
    characters = set(surface.strip())
    is_word = surface.startswith(" ") and surface.isascii() and surface.strip().isalpha()
    return ord(*characters) if len(characters) == 1 and not is_word else 0
