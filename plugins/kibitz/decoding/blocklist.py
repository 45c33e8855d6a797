"""This module keeps listed words out of a comment, however the tokenizer would split them."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from kibitz.errors import InputError, KibitzError
from kibitz.formats import clean_text
from kibitz.formats.textfile import read_text

MAX_WORD_LENGTH = 100


class Blocklist:
    """A Blocklist finds the tokens that would complete a blocked word.

    It matches anywhere, because Chinese marks no word boundaries, and in any case or width.
    """

    def __init__(self, words: Iterable[str], surfaces: Sequence[str]) -> None:
        folded = _folded(words)
        if any(len(word) > 4 * MAX_WORD_LENGTH for word in folded):  # folding can lengthen a word
            raise KibitzError(f"a blocked word can have at most {MAX_WORD_LENGTH} characters")
        self._words, self._surfaces = folded, surfaces
        # These tokens of a byte-level tokenizer go on with a character that another has begun.
        self._continuing = [at for at, text in enumerate(surfaces) if "\udc80" <= text < "\udcc0"]
        self._longest = max(map(len, folded), default=0)

        self.always: list[int] = []  # tokens that hold a whole word
        starting_with = defaultdict(list)
        for token, surface in enumerate(map(_fold, surfaces)):
            ends = range(1, len(surface) + 1)
            if any(surface[start:end] in folded for end in ends for start in range(end)):
                self.always.append(token)
            for end in ends:
                starting_with[surface[:end]].append(token)

        self._completions: dict[str, list[int]] = defaultdict(list)
        for word in folded:
            for cut in range(1, len(word)):
                if word[cut:] in starting_with:
                    self._completions[word[:cut]] += starting_with[word[cut:]]

    def after(self, tokens: Sequence[int]) -> list[int]:
        """Return the tokens that would complete a blocked word which `tokens` has begun."""
        text = _joined(self._surfaces[token] for token in tokens)
        if "\udc80" <= text[-1:] <= "\udcff":
            tail = text[-self._longest - 3 :]
            texts = ((at, _fold(_joined([tail, self._surfaces[at]]))) for at in self._continuing)
            return [at for at, each in texts if any(map(each.__contains__, self._words))]
        tail = _fold(text)[-self._longest :]
        return [t for start in range(len(tail)) for t in self._completions.get(tail[start:], ())]


def read_block_words(path: Path) -> list[str]:
    """Read a file that has one word or phrase on each line."""
    words = [clean_text(line) for line in read_text(path).splitlines()]
    for line, word in enumerate(words, 1):
        if len(word) > MAX_WORD_LENGTH:
            raise InputError(
                path, f"is over {MAX_WORD_LENGTH} characters; put one word on a line", line
            )
    return [word for word in words if word]


def contains_any(words: Iterable[str]) -> Callable[[str], bool]:
    """Return a function that tells whether a text holds any of `words`, as `Blocklist` would."""
    folded = _folded(words)
    return lambda text: any(map(_fold(text).__contains__, folded))


def _joined(surfaces: Iterable[str]) -> str:
    """Join tokens' texts, and with them the bytes of any character that they split."""
    return "".join(surfaces).encode(errors="surrogateescape").decode(errors="surrogateescape")


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKD", text).casefold()


def _folded(words: Iterable[str]) -> set[str]:
    return {_fold(clean_text(word)) for word in words} - {""}
