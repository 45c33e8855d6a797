"""This module tokenizes text and counts its n-grams, in the same way for every metric and model."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from itertools import count, pairwise

import numpy as np
import regex
from scipy.sparse import csr_array

Tokens = tuple[str, ...]

TOKENIZATION = f"cjk-char+word,nfkc,lower,sacrebleu-{version('sacrebleu')}"

# Line_Break=SA is Thai, Lao, Khmer and Burmese, which have no spaces between words either.
_UNSPACED = r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Bopomofo}\p{Line_Break=SA}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"(?V1){_LETTER}[{_LETTER}\p{{M}}]*")
_TOKEN = regex.compile(rf"{_WORD.pattern}|(?![\s\p{{Cc}}\u200d])\X")
# The zero-width joiner stays, because it makes one emoji of several.
_INVISIBLE = regex.compile(r"(?V1)[\p{Default_Ignorable_Code_Point}--\u200d]")
_REPEATED = regex.compile(r"([1-9a-z])\1\1")  # not 0, which repeats in round numbers


def tokenize(text: str) -> list[str]:
    """Return `words`, but split one with a tripled character, so that 2333 matches 233333."""
    return [token for word in words(text) for token in (word if _REPEATED.search(word) else [word])]


def words(text: str) -> list[str]:
    """Return words where a script has spaces, and else each character, punctuation or emoji."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).lower())


def is_spaced_word(token: str) -> bool:
    return _WORD.fullmatch(token) is not None


def ngram_counts(texts: Sequence[Tokens], n: int) -> csr_array:
    """Return a sparse matrix of n-gram counts, [texts, different n-grams]."""
    column: dict[Tokens, int] = defaultdict(count().__next__)
    columns = [column[text[at : at + n]] for text in texts for at in range(len(text) - n + 1)]
    starts = np.cumsum([0, *(max(len(text) - n + 1, 0) for text in texts)])
    counts = csr_array((np.ones(len(columns)), columns, starts), (len(texts), max(len(column), 1)))
    counts.sum_duplicates()
    return counts


def unigrams_and_bigrams(text: str) -> list[str]:
    """Return the features by which word overlap compares texts. No bigram spans two lines."""
    lines = [tokenize(line) or [""] for line in text.split("\n")]
    return [gram for tokens in lines for gram in (*tokens, *map(" ".join, pairwise(tokens)))]
