"""This module tells whether a comment only repeats an earlier one, or leans on a stock phrase."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from kibitz.metrics.tokens import tokenize

_MOST = 0.75  # of a text's different words, for it to be contained in another
_PADDED = 0.4  # at least this share of a padded copy is the earlier comment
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
    words = _words(text)
    return frozenset(words), frozenset(pair for pair in pairwise(words) if pair[0] != pair[1])


def _phrases(text: str) -> list[tuple[str, ...]]:
    words = _words(text)
    return [*pairwise(words)] or [tuple(words)]


def _words(text: str) -> list[str]:
    tokens = tokenize(text)
    return [token for token in tokens if token.isalnum()] or tokens or [""]
