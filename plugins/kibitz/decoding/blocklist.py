"""This module keeps listed words out of a comment, however the tokenizer would split them."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

import regex

from kibitz.errors import InputError, KibitzError
from kibitz.formats import clean_text
from kibitz.formats.textfile import read_text

MAX_WORD_LENGTH = 100

# These letters belong to scripts whose words stand between spaces. Korean joins particles to words.
_UNSPACED = ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar")
_UNSPACED_LETTERS = "".join(rf"\p{{scx={script}}}" for script in _UNSPACED)
_LETTERS = regex.compile(rf"(?:[^\P{{L}}{_UNSPACED_LETTERS}]|[\u0300-\u036f])+")
_ANY_LETTER = "\u01c2"  # stands for the end of the token before


class Blocklist:
    """A Blocklist finds the tokens that would complete a blocked word.

    It matches in any case or width: whole words in a script with spaces, and elsewhere anywhere.
    A comment may end after any token, so a token's end counts as the end of a word.
    """

    def __init__(self, words: Iterable[str], surfaces: Sequence[str]) -> None:
        folded = _folded(words)
        if any(len(word) > 4 * MAX_WORD_LENGTH for word in folded):  # folding can lengthen a word
            raise KibitzError(f"a blocked word can have at most {MAX_WORD_LENGTH} characters")
        self._contains, self._surfaces = _matcher(folded), surfaces
        # These tokens of a byte-level tokenizer go on with a character that another has begun.
        self._continuing = [at for at, text in enumerate(surfaces) if "\udc80" <= text < "\udcc0"]
        self._longest = max(map(len, folded), default=0)

        self.always: list[int] = []  # tokens that hold a whole word
        starting_with = defaultdict(list)
        for token, surface in enumerate(map(_fold, surfaces)):
            text = _ANY_LETTER + surface
            ends = [end for end in range(2, len(text) + 1) if _is_edge(text, end)]
            starts = [start for start in range(1, len(text)) if _is_edge(text, start)]
            if any(text[start:end] in folded for end in ends for start in starts):
                self.always.append(token)
            for end in ends:
                starting_with[text[1:end]].append(token)

        self._completions: dict[str, list[int]] = defaultdict(list)
        for word in folded:
            for cut in range(0 if _LETTERS.match(word) else 1, len(word)):
                if word[cut:] in starting_with:
                    self._completions[word[:cut]] += starting_with[word[cut:]]

    def after(self, tokens: Sequence[int]) -> list[int]:
        """Return the tokens that would complete a blocked word which `tokens` has begun."""
        text = _joined(self._surfaces[token] for token in tokens)
        if "\udc80" <= text[-1:] <= "\udcff":
            tail = text[-self._longest - 4 :]
            texts = ((at, _fold(_joined([tail, self._surfaces[at]]))) for at in self._continuing)
            return [at for at, each in texts if self._contains(each)]
        tail = " " + _fold(text)[-self._longest :]
        # The added letter asks whether a word of letters could begin right after the text.
        starts = (at for at in range(1, len(tail) + 1) if _is_edge(tail + _ANY_LETTER, at))
        return [token for start in starts for token in self._completions.get(tail[start:], ())]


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
    contains = _matcher(_folded(words))
    return lambda text: contains(_fold(text))


def _matcher(folded: set[str]) -> Callable[[str], bool]:
    """Mark the edges of the runs of letters, so that a plain search matches only whole words."""
    marked = partial(_LETTERS.sub, "\0\\g<0>\0")
    words = list(map(marked, folded))
    return lambda text: bool(words) and any(map(marked(text).__contains__, words))


def _is_edge(text: str, at: int) -> bool:
    """Tell whether a blocked word may begin or end at this place, which is not between letters."""
    return at == len(text) or not _is_letter(text[at - 1]) or not _is_letter(text[at])


@cache
def _is_letter(character: str) -> bool:
    return bool(_LETTERS.match(character))


def _joined(surfaces: Iterable[str]) -> str:
    """Join tokens' texts, and with them the bytes of any character that they split."""
    return "".join(surfaces).encode(errors="surrogateescape").decode(errors="surrogateescape")


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKD", text).casefold()


def _folded(words: Iterable[str]) -> set[str]:
    return {_fold(clean_text(word)) for word in words} - {""}
