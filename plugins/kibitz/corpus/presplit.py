"""Chinese corpora that come split into words, as the benchmarks do.

Training keeps the corpus's words. Everyone else reads and types text with no spaces between them.
"""

import re
from collections.abc import Iterable

import jieba

from kibitz.text import TOKENIZERS, Tokenizer

_NOT_BETWEEN_LATIN_WORDS = re.compile(r"(?<![A-Za-z0-9]) | (?![A-Za-z0-9])")


def unsplit(text: str) -> str:
    """`up 主 so cool ！` as `up主so cool！`."""
    return _NOT_BETWEEN_LATIN_WORDS.sub("", text)


class PresplitTokenizer(Tokenizer):
    """Splits new text by jieba. Unlike `jieba`, it has no mark for a space, as such corpora have
    none: a marked word would be missing from their dictionaries."""

    name = "presplit"

    def encode(self, text: str) -> list[str]:
        return [word for phrase in text.split() for word in jieba.cut(phrase)]

    def surface(self, token: str) -> str:
        return token

    def decode(self, tokens: Iterable[str]) -> str:
        return unsplit(" ".join(tokens))


PRESPLIT = PresplitTokenizer.name
CORPUS_TOKENIZERS: dict[str, type[Tokenizer]] = {**TOKENIZERS, PRESPLIT: PresplitTokenizer}
