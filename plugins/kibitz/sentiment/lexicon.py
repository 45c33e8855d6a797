"""This is the default labeller, which adds up the weights of Chinese, Japanese and English words.

Its lists are in the folder `data`, and VADER's list gives most of the English words.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from unicodedata import normalize

import numpy as np
import regex
from opencc import OpenCC
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from kibitz.sentiment.labeller import Labeller, Labels

DEFAULT_ADVICE = (
    "The default labeller only looks words up in lists. "
    "For better labels, run `kibitz label --fit LABELLED.jsonl --out DIR` and pass "
    "`--labeller DIR`, or pass a Hugging Face classifier as `--labeller OWNER/NAME`."
)

# These were chosen on development texts (docs/sentiment.md).
NEUTRAL_WITHIN = 1.1  # a short text is neutral if its weights add up to less than this
SHORT_TEXT = 12  # a text with more words and characters than this needs a larger sum
LENGTH_POWER = 0.25
NEGATION_REACH = 3  # a negation applies within this many words or characters after it
BEFORE_BUT = 0.5  # the share that is kept of all that stands before a "but"
FAINT_PRAISE = 1.2
VADER_GAIN = 1.2

_simplify = OpenCC("t2s").convert
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_KANA, _HAN = re.compile("[ぁ-ヺ]"), re.compile("[\u3400-\u9fff]")
_PIECE = re.compile(r"(4?[a-z]+)|(\[\w{1,6}\]|[^a-z\s\[]+)")
_EMOTE = re.compile(r"\b[a-z][a-z\d]{2,}(?=[A-Z])")  # a channel's prefix, as in odoLUL
_CLAUSE_ENDS = frozenset(",.!?;。、了啊吧呢吗")
_JAPANESE_NEGATION = re.compile(
    "[くいきしみめれせりさ感]?(?:でき|出来|し|られ|てい?|とは[言い]え)?(?:で|じゃ|に|ら)?[はもが]?"
    "(?:あまり|全く|特に)?(?:な[いかくしさ]|無[いかくし]|(?<=[くゃ])ね[えぇー]|(?:あり|ござい)?ません|ず)"
)
# Each pattern counts once in a text, and is matched before letters are put in lower case.
_SIGNS = {
    re.compile(r"(?<![\d.])(?:233+|666+|8888+)(?![\d年元块个万円])|hhh|\^[_o.]?\^|<3"): 3,
    re.compile(r"(?<![a-zA-Z])(?:[wW]{2,}(?![a-zA-Z.\d])|(?<=[^ -~])w$)|\(笑|[^ -~]笑$"): 2,
    re.compile(r"(?i)\b(?:a?(?:ha){4,}h?|lo{3,}l|l(?:ol){2,}|lmf?ao{2,}|xd{2,})\b"): 3,
    re.compile(r"(?<!\w)[:;=]-?[)DPp](?!\w)"): 2,
    re.compile(r"(?<!\w)(?::'?-?[(/]|D:)(?![\w/])|T[_^]T|QAQ|qaq|=_+=|-_+-|= ="): -2,
}

# Faces such as (ﾟДﾟ) borrow single letters, so only a run of them counts as another script.
_OTHER_SCRIPT = regex.compile(r"[가-힣]{2}|(?:[^\P{L}\p{Latin}\p{Greek}]\p{M}*){3}|\p{Greek}{4}")
# Two of these common words mark Spanish, Portuguese, French, German, Italian, Dutch or Indonesian.
_OTHER_WORDS = re.compile(
    r"\b(?:que|qué|el|la|los|las|es|est[aeá]?|un[ae]?|muy|pero|por|para|de|del|se|mucho|gusta|não|é"
    r"|uma?|muito|isso|você|les?|des|je|pas|très|ce|cest|et|du|der|das|und|ist|nicht|ich|sehr|eine?"
    r"|che|di|è|il|non|molto|questo|het|een|niet|ik|yang|ini|itu|tidak|saya|banget|và|là|của|không)\b"
)


class LexiconLabeller(Labeller):
    """This labeller needs no download. It counts the texts in languages that it does not know."""

    name = "default-2"  # prepared data names the earlier default, `PysentiLabeller`, as "default"

    def __init__(self) -> None:
        self._texts = self._unknown = 0

    @property
    def advice(self) -> str:  # type: ignore[override]
        if not self._unknown:
            return DEFAULT_ADVICE
        return (
            f"{self._unknown:,} of {self._texts:,} texts seem to be in a language that the default "
            "labeller does not know, so their labels mean nothing. It knows Chinese, Japanese and "
            f"English. {DEFAULT_ADVICE}"
        )

    def label(self, texts: Sequence[str], classes: int) -> Labels:
        texts = [normalize("NFKC", _UNREADABLE.sub(" ", text)) for text in texts]
        self._texts += len(texts)
        self._unknown += sum(map(is_in_another_language, texts))
        return Labels.from_scores(np.array(list(map(_polarity, texts))), classes)


def is_in_another_language(text: str) -> bool:
    if _KANA.search(text) or _HAN.search(text):
        return False
    return bool(_OTHER_SCRIPT.search(text)) or len(set(_OTHER_WORDS.findall(text.lower()))) > 1


def _polarity(text: str) -> float:
    """Return a polarity from -1 to 1. The middle third of that range is neutral."""
    signs = sum(weight for sign, weight in _SIGNS.items() if sign.search(text))
    text = _EMOTE.sub(r"\g<0> ", text).lower().replace("'", "").replace("’", "")
    if _KANA.search(text):
        total, length = _lexicon("japanese").weigh(text)
    else:
        total, length = _lexicon("chinese").weigh(_simplify(text))
        if not total and length <= 3:  # 最高 and 神回 are Japanese, though they have no kana
            total, length = _lexicon("japanese").weigh(text)
    strength = (total + signs) / max(1, length / SHORT_TEXT) ** LENGTH_POWER
    return math.tanh(strength * math.atanh(1 / 3) / NEUTRAL_WITHIN)


class _Lexicon:
    """A lexicon holds one language's words, with the English words and emoji that all share."""

    def __init__(self, language: str) -> None:
        self._negation_follows = language == "japanese"
        english = SentimentIntensityAnalyzer().lexicon
        self._weights = {word: VADER_GAIN * english[word] for word in english if word.isalpha()}
        self._roles: dict[str, str] = {}
        for weights, roles in map(read_words, ("common", language)):
            self._weights |= weights
            self._roles |= roles
        self._match = longest_match(self._weights.keys() | self._roles.keys())

    def weigh(self, text: str) -> tuple[float, int]:
        """Return the sum of the weights of a text's distinct words, and the number of its words."""
        total, reach, length, seen = 0.0, 0, 0, set()
        for word, end in self._split(text):
            length += 1
            if role := self._roles.get(word):
                reach = NEGATION_REACH if role == "not" else 0
                total *= BEFORE_BUT if role == "but" else 1
            elif (weight := self._weights.get(word)) and word not in seen:
                seen.add(word)
                if reach > 0 or (self._negation_follows and _JAPANESE_NEGATION.match(text, end)):
                    # "Not bad" and 悪くない are faint praise, but 不难看 is not.
                    is_praise = self._negation_follows or word.isascii()
                    weight = -weight if weight > 0 else min(-weight, FAINT_PRAISE) * is_praise
                total, reach = total + weight, 0
            else:
                reach = 0 if word in _CLAUSE_ENDS else reach - 1
        return total, length

    def _split(self, text: str) -> Iterator[tuple[str, int]]:
        """Yield words and their ends: Latin ones whole, others by longest match or by character."""
        for piece in _PIECE.finditer(text):
            end = piece.start()
            for word in [piece[1]] if piece[1] else self._match(piece[0]):
                end += len(word)
                yield word, end


_lexicon = cache(_Lexicon)


def read_words(name: str) -> tuple[dict[str, float], dict[str, str]]:
    """Return the weight of each word in a list, and the role (`not` or `but`) of the others."""
    text = (Path(__file__).with_name("data") / f"{name}.txt").read_text(encoding="utf-8")
    rows = map(str.split, re.split(r"\n(?=\S)", text)[1:])
    pairs = [(word, kind) for kind, *words in rows for word in words]
    weights = {word: float(kind) for word, kind in pairs if not kind.isalpha()}
    return weights, {word: kind for word, kind in pairs if kind.isalpha()}


def longest_match(words: set[str]) -> Callable[[str], Iterator[str]]:
    """Return a function that splits a text into the longest of `words`, or else into characters."""
    prefixes = {word[:end] for word in words for end in range(2, len(word) + 1)}

    def split(text: str) -> Iterator[str]:
        start = 0
        while start < len(text):
            word, end = text[start], start + 2
            while end <= len(text) and (prefix := text[start:end]) in prefixes:
                word, end = prefix if prefix in words else word, end + 1
            yield word
            start += len(word)

    return split
