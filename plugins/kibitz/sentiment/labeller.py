"""This module defines the ordered sentiment classes, and what every labeller offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from kibitz.errors import KibitzError

# A labeller may be fitted on two classes, but its output always has 3, 5 or 10.
SCALES = {
    2: ("negative", "positive"),
    3: ("negative", "neutral", "positive"),
    5: ("very-negative", "negative", "neutral", "positive", "very-positive"),
    10: tuple("0123456789"),
}

_SYNONYMS = {
    "very-negative": ("very-neg", "strongly-negative", "1-star", "1-stars", "非常负面", "非常消极"),
    "negative": ("neg", "2-star", "2-stars", "负面", "負面", "消极", "消極", "负向"),
    "neutral": ("neu", "3-star", "3-stars", "中性", "中立"),
    "positive": ("pos", "4-star", "4-stars", "正面", "积极", "積極", "正向"),
    "very-positive": ("very-pos", "strongly-positive", "5-star", "5-stars", "非常正面", "非常积极"),
}
_NAME_OF = {word: name for name, words in _SYNONYMS.items() for word in (name, *words)}
# Ten classes are named by digits, so this says which index each word stands for there.
_AMONG_TEN = {"very-negative": 0, "negative": 0, "neutral": 5, "positive": 9, "very-positive": 9}


class Labeller(ABC):
    """A Labeller assigns sentiment classes to texts. Every labeller implements this class."""

    name: str  # is stored in prepared data, so it must not contain a path
    advice: str | None = None  # tells the user how to get better labels than this labeller's

    @abstractmethod
    def label(self, texts: Sequence[str], classes: int) -> "Labels":
        """Put each text in one of 3, 5 or 10 ordered classes, independently of the others."""


@dataclass(frozen=True)
class Labels:
    """This record holds the sentiment class and the polarity of each text."""

    index: NDArray[np.int64]  # [texts], 0 is the most negative class
    score: NDArray[np.float64]  # [texts], polarity from -1 to 1

    @classmethod
    def from_scores(cls, score: NDArray[np.float64], classes: int) -> "Labels":
        """Assign classes by cutting the range of polarity into equal bands."""
        cuts = np.linspace(-1, 1, len(class_names(classes)) + 1)[1:-1]
        return cls(np.digitize(score, cuts), score)

    @classmethod
    def from_probabilities(cls, probabilities: NDArray[np.float64], classes: int) -> "Labels":
        """Convert a classifier's [texts, its own classes], with the most negative class first."""
        own = probabilities.shape[1]
        score = (probabilities * np.linspace(-1, 1, own)).sum(axis=1).clip(-1, 1)
        if own == len(class_names(classes)):
            return cls(probabilities.argmax(axis=1), score)
        return cls.from_scores(score, classes)


def class_names(classes: int) -> tuple[str, ...]:
    """Return the names of the classes, from the most negative to the most positive."""
    if classes not in (3, 5, 10):
        raise KibitzError(f"there can be 3, 5 or 10 sentiment classes, not {classes}")
    return SCALES[classes]


def class_index(label: int | str, classes: int) -> int:
    """Return the index of a class that is given by index or by name."""
    names = SCALES.get(classes) or class_names(classes)
    index = _find_index(label, classes)
    if index is None:
        valid = ", ".join(SCALES[3] if classes == 10 else names)
        raise KibitzError(
            f"{label!r} is not one of the {classes} sentiment classes; "
            f"use {valid}, or an index from 0 to {classes - 1}"
        )
    return index


def standard_name(label: str) -> str | None:
    """Return the class name that `label` is a synonym of, or None. Text from "(" on is ignored."""
    word = normalize("NFKC", label.partition("(")[0]).strip().lower()
    return _NAME_OF.get(re.sub(r"[\s_-]+", "-", word))


def smallest_scale(labels: Iterable[int | str]) -> int:
    """Return the smallest number of classes that covers all the labels, ignoring unknown ones."""
    return max(
        next((classes for classes in SCALES if _find_index(label, classes) is not None), 2)
        for label in set(labels)
    )


def _find_index(label: int | str, classes: int) -> int | None:
    text = str(label).strip()
    if re.fullmatch(r"\d", text):
        return int(text) if int(text) < classes else None
    name = standard_name(text)
    if classes == 10:
        return _AMONG_TEN.get(name or "")
    return SCALES[classes].index(name) if name in SCALES[classes] else None
