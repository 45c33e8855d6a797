"""This module makes seeded Chinese and English samples, and tokenizes them without Kibitz."""

import random

from kibitz.metrics import Sample

_WORDS = {
    "chinese": list("哈好看前方高能可爱了我的"),
    "english": ["the", "a", "cat", "cats", "run", "runs", "running", "goal", "goals", "is", "so"],
}
LANGUAGES = list(_WORDS)


def corpus(language, size=12):
    rng = random.Random(size)
    joiner = " " if language == "english" else ""

    def texts():
        # Only `random()` is promised to give the same numbers in every version of Python.
        words = _WORDS[language]
        return [
            joiner.join(words[int(rng.random() * len(words))] for _ in range(count(9)))
            for _ in range(count(4))
        ]

    def count(most):
        return 1 + int(rng.random() * most)

    return [Sample(texts(), texts()) for _ in range(size)]


def cut(text):
    return text.split() if text.isascii() else list(text)
