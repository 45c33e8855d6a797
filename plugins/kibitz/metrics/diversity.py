"""This module measures repetition: Distinct-n across comments, and loops within a comment."""

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from kibitz.metrics.measure import Measure, ratio_of
from kibitz.metrics.sample import Tokenized
from kibitz.metrics.tokens import is_spaced_word, ngram_counts, words

_LOOP_REPEATS = 4
_LAUGHTER = {"ha", "haha", "he", "ho", "la", "lol"}
# With one character for each word, this finds a phrase 4 times in a row, or a long one 3 times.
_LOOP = re.compile(r"(.{2,3})\1{3}|(.{4,40})\2{2}", re.DOTALL)


def distinct(samples: Sequence[Tokenized], n: int) -> Measure:
    """Return Distinct-n (Li et al., 2016): different n-grams, in percent of all n-grams written.

    An n-gram written c times gives 1/c to each use, so the shares sum to the different n-grams.
    Shares keep their value when they are resampled. Counting again in each resample would put the
    whole interval below the figure, because a resample repeats a third of its items.
    """
    counts = ngram_counts([each for sample in samples for each in sample.hypotheses], n)
    shares = counts @ (1 / np.maximum(counts.sum(axis=0), 1))
    owner = np.repeat(np.arange(len(samples)), [len(sample.hypotheses) for sample in samples])
    return ratio_of(
        np.bincount(owner, shares, len(samples)),
        np.bincount(owner, counts.sum(axis=1), len(samples)),
        100,
    )


def is_looping(text: str) -> bool:
    """Return whether a text repeats itself as a stuck decoder does, and not as people do.

    Punctuation, emoji and numbers are ignored, and a repeated character (哈哈哈) counts once.
    """
    codes: dict[str, str] = {}
    encoded = []
    for word, run in groupby(word for word in words(text) if word[0].isalpha()):
        if len(list(run)) >= _LOOP_REPEATS and is_spaced_word(word) and word not in _LAUGHTER:
            return True
        encoded.append(codes.setdefault(word, chr(len(codes))))
    return _LOOP.search("".join(encoded)) is not None
