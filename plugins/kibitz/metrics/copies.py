"""This module tells whether a comment only repeats an earlier one, or leans on a stock phrase."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

from kibitz.metrics.tokens import tokenize

_MOST = 0.75  # of a text's different words, for it to be contained in another
_PADDED = 0.4  # at least this share of a padded copy is the earlier comment
_MOSTLY, _LONGEST_QUOTE = 0.6, 4  # of a text's words, and words in a row
_UNSPACED = re.compile("[ぁ-ヺ\u3400-\u9fff]")
_STOCK_PHRASES = 10


def is_copy(text: str, earlier: Iterable[str]) -> bool:
    """Tell whether `text` is one of `earlier`: the same, shortened, padded or reordered.

    Case, punctuation and repeated words are ignored. A Chinese character counts as a word.
    """
    own, own_pairs = _content(text)
    for other, pairs in map(_content, earlier):
        shared = len(own & other)
        if shared >= _MOST * len(other) and shared >= _PADDED * len(own):
            return True
        if shared >= _MOST * len(own) and 2 * len(own_pairs & pairs) > len(own_pairs):
            return True
    return False


def is_echo(text: str, lines: Sequence[str]) -> bool:
    """Tell whether `text` mostly says again what `lines` said, or quotes a long run of them."""
    words, said = plain_words(text), plain_words(" ".join(lines))
    if any(set(words) <= set(plain_words(line)) and len(words) <= 2 for line in lines):
        return True
    run = SequenceMatcher(None, words, said, autojunk=False).find_longest_match().size
    longest = _LONGEST_QUOTE * (2 if _UNSPACED.search(text) else 1)  # two characters to a word
    return run > longest or run >= max(2, _MOSTLY * len(words)) or is_copy(text, lines)


@lru_cache(4096)
def plain_words(text: str) -> tuple[str, ...]:
    """Return a text's words without their case and punctuation. A Chinese character is a word."""
    tokens = tokenize(text)
    return tuple([token for token in tokens if token.isalnum()] or tokens or [""])


def holds_stock_phrase(texts: Sequence[str]) -> list[bool]:
    """Tell for each text whether it holds one of the ten commonest phrases of them all.

    A phrase is two words or characters in a row, or a whole text of one.
    """
    phrases = [list(dict.fromkeys(_phrases(text))) for text in texts]
    counts = Counter(phrase for own in phrases for phrase in own)
    stock = {phrase for phrase, _ in counts.most_common(_STOCK_PHRASES)}
    return [not stock.isdisjoint(own) for own in phrases]


@lru_cache(4096)  # a track compares each of its latest comments many times
def _content(text: str) -> tuple[frozenset[str], frozenset[tuple[str, str]]]:
    words = plain_words(text)
    return frozenset(words), frozenset(pair for pair in pairwise(words) if pair[0] != pair[1])


def _phrases(text: str) -> list[tuple[str, ...]]:
    words = plain_words(text)
    return [*pairwise(words)] or [tuple(words)]
