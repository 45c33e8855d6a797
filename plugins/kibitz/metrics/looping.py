"""The loop that a decoder falls into, as against the repetition that people write."""

import re
from itertools import groupby

from kibitz.metrics.tokens import is_spaced_word, words

_TIMES = 4
_LAUGHTER = {"ha", "haha", "he", "ho", "la", "lol"}
# On a string with a character for each word: a phrase four times running, or a long one thrice.
_LOOP = re.compile(r"(.{2,3})\1{3}|(.{4,40})\2{2}", re.DOTALL)


def is_looping(text: str) -> bool:
    """Punctuation, emoji and numbers are passed over, and a held character (哈哈哈) counts once."""
    codes: dict[str, str] = {}
    spelt = []
    for word, run in groupby(word for word in words(text) if word[0].isalpha()):
        if len(list(run)) >= _TIMES and is_spaced_word(word) and word not in _LAUGHTER:
            return True
        spelt.append(codes.setdefault(word, chr(len(codes))))
    return _LOOP.search("".join(spelt)) is not None
