"""The one tokenization of every text metric, so that models with different tokenizers compare."""

import unicodedata
from importlib.metadata import version

import regex

Tokens = tuple[str, ...]

TOKENIZATION = f"cjk-char+word,nfkc,lower,sacrebleu-{version('sacrebleu')}"

# Line_Break=SA is Thai, Lao, Khmer and Burmese, which have no spaces between words either.
_UNSPACED = r"\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Bopomofo}\p{Line_Break=SA}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"(?V1){_LETTER}[{_LETTER}\p{{M}}]*")
_TOKEN = regex.compile(rf"{_WORD.pattern}|(?![\s\p{{Cc}}\u200d])\X")
# The zero-width joiner stays, because it makes one emoji of several.
_INVISIBLE = regex.compile(r"(?V1)[\p{Default_Ignorable_Code_Point}--\u200d]")
_HELD = regex.compile(r"([1-9a-z])\1\1")  # not 0, which round numbers hold


def tokenize(text: str) -> list[str]:
    """As `words`, but one that holds a character is cut up, so that 2333 is like 233333."""
    return [token for word in words(text) for token in (word if _HELD.search(word) else [word])]


def words(text: str) -> list[str]:
    """Words where a script has spaces; otherwise each character, punctuation mark and emoji."""
    return _TOKEN.findall(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).lower())


def is_spaced_word(token: str) -> bool:
    return _WORD.fullmatch(token) is not None
