"""The default labeller: word lists for Chinese and English, with no download and no labels."""

import re
from collections.abc import Sequence

import numpy as np
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from kibitz.sentiment.chinese import ChinesePolarity
from kibitz.sentiment.labeller import Labeller, Labels

DEFAULT_ADVICE = (
    "The default labeller only looks words up in lists, and is the weakest one. "
    "For better labels, run `kibitz label --fit LABELLED.jsonl --out DIR` and pass "
    "`--labeller DIR`, or pass a Hugging Face classifier as `--labeller OWNER/NAME`."
)

_HAN_RUN = re.compile(r"[\u3400-\u9fff]+")
_LATIN_WORD = re.compile(r"[A-Za-z]+")

# VADER's authors call a text neutral within ±0.05, and here the middle third is neutral.
_VADER_SCALE = (-1, -0.6, -0.05, 0.05, 0.6, 1)
_OUR_SCALE = (-1, -0.6, -1 / 3, 1 / 3, 0.6, 1)


class LexiconLabeller(Labeller):
    name = "default"
    advice = DEFAULT_ADVICE

    def __init__(self) -> None:
        self._chinese = ChinesePolarity()
        self._english = SentimentIntensityAnalyzer()

    def label(self, texts: Sequence[str], classes: int) -> Labels:
        return Labels.from_scores(np.array([self._polarity(text) for text in texts]), classes)

    def _polarity(self, text: str) -> float:
        latin_words = len(_LATIN_WORD.findall(text))
        if sum(map(len, _HAN_RUN.findall(text))) >= max(1, latin_words):
            return self._chinese(text)
        compound = self._english.polarity_scores(text)["compound"]
        if not compound and latin_words <= 1:  # 2333, awsl and ^_^ are Chinese comments too
            return self._chinese(text)
        return float(np.interp(compound, _VADER_SCALE, _OUR_SCALE))
