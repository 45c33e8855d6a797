"""This module finds the listed words and phrases in a text, also in their usual disguises."""

import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from unicodedata import normalize

import regex
from opencc import OpenCC

DATA = Path(__file__).with_name("data")

HAN, KANA = "\u3400-\u9fff", "ぁ-ヺ"
# A language's list is tried on every text that has one of these letters, since comments mix them.
_LETTERS = {
    "english": re.compile("[a-z]"),
    "chinese": re.compile(f"[{HAN}a-z🖕]"),
    "japanese": re.compile(f"[{HAN}{KANA}]"),
}

_simplify = OpenCC("t2s").convert
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cs}\p{Me}\x00\u0300-\u036f]")
_LOOKALIKES = str.maketrans("аеорсухіѕкοαιυ’", "aeopcyxiskoaiu'")
_DIGITS_FOR_LETTERS = str.maketrans("013457@$!", "oieastasi")
_WORD_WITH_DIGITS = re.compile(r"[@$]?[a-z\d]+(?:[@$!]+[a-z\d]+)*\$*")
_SPELLED_OUT = re.compile(r"(?<![a-z'])[a-z]([ .*_/-]+)[a-z](?:\1[a-z])+(?![a-z'])")
_PADDING = regex.compile(rf"(?<=[{HAN}{KANA}])[\s\p{{S}}.*_/#@·・-]+(?=[{HAN}{KANA}])")
_STRETCHED = re.compile(r"([a-z])\1{2,}")


def fold(text: str) -> str:
    """Remove differences of case, width, accent and script that do not change a word."""
    text = normalize("NFC", _INVISIBLE.sub("", normalize("NFKD", text)))
    return _simplify(" ".join(text.casefold().translate(_LOOKALIKES).split()))


def readings(folded: str) -> str:
    """Return a text and, each on a line, what it says if `sh1t`, `f u` or `傻 逼` is a disguise."""
    plain = _SPELLED_OUT.sub(lambda found: found[0].replace(found[1], ""), folded)
    plain = _PADDING.sub("", _WORD_WITH_DIGITS.sub(_with_letters, plain))
    shortened = (_STRETCHED.sub(letters, plain) for letters in (r"\1", r"\1\1"))
    return "\n".join(dict.fromkeys([folded, *shortened]))


def _with_letters(word: re.Match[str]) -> str:
    """Read digits as letters, except in a number such as 455 or 45s."""
    is_number = word[0].rstrip("sk").isdigit()
    return word[0] if is_number else word[0].translate(_DIGITS_FOR_LETTERS)


def find(lines: str, kinds: tuple[str, ...]) -> dict[str, str]:
    """Return the first match of each kind in the `readings` of a text."""
    found: dict[str, str] = {}
    for language, letters in _LETTERS.items():
        if letters.search(lines):
            innocent = _pattern(language, "innocent")
            rest = innocent.sub("□", lines) if innocent else lines
            for kind in kinds:
                if (pattern := _pattern(language, kind)) and (match := pattern.search(rest)):
                    found.setdefault(kind, match[0])
    return found


@cache
def _pattern(language: str, kind: str) -> re.Pattern[str] | None:
    entries = _read_list(language)
    if not (source := "|".join(entries[f"[{kind}]"])):
        return None
    while name := re.search(r"<[a-z]+>", source):
        source = source.replace(name[0], f"(?:{'|'.join(entries[name[0]])})")
    if language == "english":
        source = rf"(?<![a-z\d])(?=[a-z\d])(?:{source})(?![a-z\d])"
    return re.compile(source.replace("_", " "), re.MULTILINE)


@cache
def _read_list(language: str) -> dict[str, list[str]]:
    """Return the patterns that follow each `[kind]` or `<name>` at the start of a line."""
    text = _simplify((DATA / f"{language}.txt").read_text(encoding="utf-8"))
    _, *parts = re.split(r"^(\[[a-z-]+\]|<[a-z]+>)\s", text, flags=re.MULTILINE)
    return defaultdict(list, zip(parts[::2], map(str.split, parts[1::2]), strict=True))
