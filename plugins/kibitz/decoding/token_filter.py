"""This module masks the tokens that may not come next in a comment."""

import unicodedata
from collections.abc import Collection
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from kibitz.core.rows import to_device
from kibitz.decoding.blocklist import Blocklist
from kibitz.errors import KibitzError
from kibitz.text import Vocabulary

_LONGEST_RUN = 10  # a longer run of one character, as in 哈哈哈哈 or 23333, counts as a loop
_CONTINUATION_BYTES, _MOST_OWED = bytes(range(0x80, 0xC0)), 3
_TOKENS_A_CHARACTER = 3  # at most, for Chinese or Japanese under a byte-level tokenizer


class _Tables(nn.Module):
    """Every tensor that is set on this module is a buffer, so that `to` moves it."""

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Tensor):
            self.register_buffer(name, value, persistent=False)
        else:
            super().__setattr__(name, value)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class _PartialCharacters(_Tables):
    """This table keeps the UTF-8 of a byte-level tokenizer whole, where a token splits a character.

    A row "owes" the continuation bytes that its last character still lacks.
    """

    def __init__(self, surfaces: list[str]) -> None:
        super().__init__()
        encoded = [surface.encode(errors="surrogateescape") for surface in surfaces]
        rests = [each.lstrip(_CONTINUATION_BYTES) for each in encoded]
        self.pays = torch.tensor(list(map(len, encoded))) - torch.tensor(list(map(len, rests)))
        self.only_pays = torch.tensor([not rest for rest in rests]) & (self.pays > 0)
        self.leaves = torch.tensor(list(map(_bytes_lacking, rests)))
        self.is_part = (self.pays > 0) | (self.leaves != 0)
        owed = torch.arange(_MOST_OWED + 1).unsqueeze(1)
        fits = (self.pays == owed) | (self.only_pays & (self.pays < owed))
        self.banned = ~fits | (self.leaves < 0)  # [bytes owed, vocabulary]

    def owed(self, written: Tensor) -> Tensor:
        owed = written.new_zeros(len(written))
        for token in written[:, -_MOST_OWED - 1 :].T:
            owed = torch.where(self.only_pays[token], owed - self.pays[token], self.leaves[token])
        return owed.clamp(min=0)


def _bytes_lacking(data: bytes) -> int:
    """Return how many more bytes make `data` whole UTF-8, or -1 if none can."""
    for ending in (
        first * bool(n) + b"\x80" * (n - 1) for n in range(4) for first in (b"\x80", b"\xa0")
    ):
        if (data + ending).decode(errors="ignore").encode() == data + ending:
            return len(ending)
    return -1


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
        self.characters = _PartialCharacters(self.surfaces) if vocabulary.is_pretrained else None


_traits_of = lru_cache(4)(_TokenTraits)


class TokenFilter(_Tables):
    """This filter bans markers like `<unk>`, empty comments, repeated n-grams and blocked words.

    It takes the place of fairseq's n-gram blocker, the one hook that sees each step's scores. That
    blocker compares against the padding at the end of its buffer, so on a CPU it blocks nothing.
    Only blocked words make a GPU wait, because they are matched as text.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        max_tokens: int,
        ngram: int,
        block_words: Collection[str],
        bans_doubles: bool = False,
    ) -> None:
        """With `bans_doubles`, a token cannot follow itself, except in a run such as 哈哈哈."""
        super().__init__()
        self._bans_doubles = bans_doubles
        self._max_tokens, self._ngram, self._eos = max_tokens, ngram, vocabulary.eos
        self._pad, traits = vocabulary.pad, _traits_of(vocabulary)
        self._run_character, self._widths = traits.run_character, traits.widths
        self._characters = deepcopy(traits.characters)  # `to` must not move the cached tables
        self._blocklist = Blocklist(block_words, traits.surfaces) if block_words else None

        never = traits.unseen.clone()
        if self._blocklist:
            never[[token for token in self._blocklist.always if token != self._eos]] = True
        self._space = traits.blank & traits.spaced
        self._has_spaces = bool(self._space.any())
        banned = torch.stack([torch.zeros_like(traits.spaced), traits.spaced])
        self._after_space = torch.where(banned, -torch.inf, 0.0)  # row 1 is added after a space
        # A backbone's comment follows a name, and in Chinese the space between is its own token.
        never_first = never | (traits.blank & ~(self._space & vocabulary.is_pretrained))
        never_first[[self._eos, *(self._blocklist.after([]) if self._blocklist else ())]] = True
        if never_first.all():
            raise KibitzError("the blocked words leave the model no word to write")
        self._never, self._never_first = never.nonzero()[:, 0], never_first.nonzero()[:, 0]

    def forward(
        self, tokens: Tensor, scores: Tensor, bsz: int, beam_size: int, step: int
    ) -> Tensor:
        """Mask [rows, vocabulary] `scores` in place; `tokens` starts with one that is not text."""
        if step >= self._max_tokens:  # fairseq has left only the end of the comment
            return scores
        written = tokens[:, 1 : step + 1]
        scores.index_fill_(1, self._never if step else self._never_first, -torch.inf)
        if step and self._has_spaces:  # a doubled space would let a blocked phrase through
            is_space = self._space[written[:, -1]]
            scores += self._after_space.index_select(0, is_space.long())
            if step == 1:  # a space alone is no comment
                scores[:, self._eos].masked_fill_(is_space, -torch.inf)
        if characters := self._characters:
            scores.masked_fill_(characters.banned[characters.owed(written)], -torch.inf)
        if self._bans_doubles and step:
            scores.scatter_(1, self._repeats(written[:, -1:], 1), -torch.inf)
        if 0 < self._ngram <= step:
            scores.scatter_(1, self._repeats(written, self._ngram), -torch.inf)
        if characters and 0 < (in_bytes := _TOKENS_A_CHARACTER * self._ngram) <= step:
            scores.scatter_(1, self._repeats(written, in_bytes), -torch.inf)
        if self._blocklist:
            after = map(self._blocklist.after, written.tolist())
            pairs = [(row, t) for row, tokens in enumerate(after) for t in tokens if t != self._eos]
            if pairs:
                scores[to_device(pairs, scores.device).unbind(1)] = -torch.inf
        return scores

    def _repeats(self, written: Tensor, size: int) -> Tensor:
        """Return the tokens that would repeat an n-gram, except in a short run, amid padding."""
        grams = written.unfold(1, size, 1)
        tail = written[:, written.shape[1] - size + 1 :].unsqueeze(1)
        repeats, banned = grams[:, :, -1], (grams[:, :, :-1] == tail).all(-1)

        backwards = written.flip(1)
        run = self._run_character[backwards]
        so_far = ((run == run[:, :1]).cumprod(1) * self._widths[backwards]).sum(1, keepdim=True)
        is_short_run = (run[:, :1] != 0) & (so_far < _LONGEST_RUN)
        banned &= ~(is_short_run & (self._run_character[repeats] == run[:, :1]))
        if self._characters and size == self._ngram:  # different characters share their first bytes
            banned &= ~self._characters.is_part[grams].any(-1)
        return repeats.masked_fill(~banned, self._pad)


def _is_blank(surface: str) -> bool:
    """Tell whether a text has only spaces, joiners and combining marks."""
    return all(unicodedata.category(char) in ("Zs", "Cf", "Mn", "Me") for char in surface)


def _run_character(surface: str) -> int:
    """Return the code of a token's only character, or 0 for several or for a word like "I"."""
    characters = set(surface.strip())
    is_word = surface.startswith(" ") and surface.isascii() and surface.strip().isalpha()
    return ord(*characters) if len(characters) == 1 and not is_word else 0
