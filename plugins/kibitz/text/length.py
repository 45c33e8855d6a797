"""This module counts a comment's words in any script, and shortens one by whole sentences."""

import regex

# These scripts have no spaces, so a word's usual number of letters counts as one.
_CJK = r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]&&[\p{L}\p{N}]]"
_THAI_AND_ALIKE = r"\p{Line_Break=SA}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_CJK}--{_THAI_AND_ALIKE}]"
_RUN = rf"{_LETTER}[{_LETTER}\p{{M}}]*"
_WORD = regex.compile(rf"(?V1){_CJK}{{1,2}}|{_THAI_AND_ALIKE}{{1,5}}|{_RUN}(?:['’_-]{_RUN})*")
# A full stop after fewer small letters may end an abbreviation, such as "Mrs.".
_SENTENCE_END = regex.compile(r"[。！？][。！？!?]*|(?:[!?]+|(?<=\p{Ll}{3})\.)(?=\s|$)")
_OPENING, _CLOSING = "([“「『（《", ")]”」』）》"


def count_words(text: str) -> int:
    """Count two Chinese or Japanese characters as one word, and marks and emoji as none."""
    return len(_WORD.findall(text))


def is_within(text: str, max_words: int | None) -> bool:
    return max_words is None or count_words(text) <= max_words


def whole_sentences(text: str, max_words: int | None, is_cut: bool = False) -> str:
    """Return as many of the first sentences as fit in `max_words`, which may be none.

    `is_cut` says that the writer was stopped, so that the text's end may not be a sentence's.
    """
    if not is_cut and is_within(text, max_words):
        return text
    starts = [text[: end.end()] for end in _SENTENCE_END.finditer(text)]
    fitting = (each for each in reversed(starts) if is_within(each, max_words))
    return next((each for each in fitting if count_words(each) and not _is_open(each)), "")


def _is_open(text: str) -> bool:
    """Tell whether the text ends inside a quotation or brackets."""
    opened, closed = (sum(map(text.count, marks)) for marks in (_OPENING, _CLOSING))
    return opened > closed or text.count('"') % 2 == 1
