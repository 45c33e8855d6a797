"""The tokens that may not come next."""

import unicodedata
from collections.abc import Collection

import torch
from torch import Tensor, nn

from kibitz.decoding.blocklist import Blocklist
from kibitz.errors import KibitzError
from kibitz.text import Vocabulary
from kibitz.text.vocabulary import EOS


class Guard(nn.Module):
    """Rules out `<unk>` and other markers, empty comments, repeated n-grams and blocked words.

    It takes the place of fairseq's n-gram blocker, the one hook that sees each step's scores. That
    blocker compares against the padding at the end of its buffer, so on a CPU it blocks nothing.
    """

    def __init__(
        self, vocabulary: Vocabulary, max_tokens: int, ngram: int, block_words: Collection[str]
    ) -> None:
        super().__init__()
        self._max_tokens, self._ngram = max_tokens, ngram
        surfaces = [vocabulary.tokenizer.surface(symbol) for symbol in vocabulary.symbols]
        self._blocklist = Blocklist(block_words, surfaces) if block_words else None

        self._never = torch.ones(len(vocabulary), dtype=torch.bool)
        seen = [index for word, index in vocabulary.word_ids.items() if vocabulary.counts[word]]
        self._never[[EOS, *seen]] = False
        if self._blocklist:
            self._never[[token for token in self._blocklist.always if token != EOS]] = True
        self._blank = torch.tensor([_is_blank(surface) for surface in surfaces])
        self._spaced = torch.tensor([surface.startswith(" ") for surface in surfaces])
        self._space = self._blank & self._spaced
        if (~self._never & ~self._blank).sum() <= 1:
            raise KibitzError("the blocked words leave the model no word to write")

    def forward(
        self, tokens: Tensor, scores: Tensor, bsz: int, beam_size: int, step: int
    ) -> Tensor:
        """Mask [rows, vocabulary] `scores` in place; `tokens` starts with one that is not text."""
        if step >= self._max_tokens:  # fairseq has left only the end of the comment
            return scores
        written = tokens[:, 1 : step + 1]
        scores[:, self._never | self._blank if step == 0 else self._never] = -torch.inf
        if step == 0:
            scores[:, EOS] = -torch.inf
        else:  # a doubled space would let a blocked phrase through
            after_space = self._space.to(tokens.device)[written[:, -1]].nonzero()
            scores[after_space, self._spaced.nonzero().T] = -torch.inf
        if 0 < self._ngram <= step:
            grams = written.unfold(1, self._ngram, 1)
            tail = written[:, step - self._ngram + 1 :].unsqueeze(1)
            rows, starts = (grams[:, :, :-1] == tail).all(-1).nonzero(as_tuple=True)
            scores[rows, grams[rows, starts, -1]] = -torch.inf
        if self._blocklist:
            for row, so_far in enumerate(written.tolist()):
                scores[row, [t for t in self._blocklist.after(so_far) if t != EOS]] = -torch.inf
        return scores


def _is_blank(surface: str) -> bool:
    """Made of spaces, joiners and combining marks alone."""
    return all(unicodedata.category(char) in ("Zs", "Cf", "Mn", "Me") for char in surface)
