"""What every labeller offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kibitz.sentiment.classes import class_names


@dataclass(frozen=True)
class Labels:
    index: NDArray[np.int64]  # [texts], 0 is the most negative class
    score: NDArray[np.float64]  # [texts], polarity from -1 to 1

    @classmethod
    def from_scores(cls, score: NDArray[np.float64], classes: int) -> "Labels":
        """Cut the range of polarity into equal bands."""
        cuts = np.linspace(-1, 1, len(class_names(classes)) + 1)[1:-1]
        return cls(np.digitize(score, cuts), score)

    @classmethod
    def from_probabilities(cls, probabilities: NDArray[np.float64], classes: int) -> "Labels":
        """From a classifier's [texts, its own classes], the most negative first."""
        own = probabilities.shape[1]
        score = (probabilities * np.linspace(-1, 1, own)).sum(axis=1).clip(-1, 1)
        if own == len(class_names(classes)):
            return cls(probabilities.argmax(axis=1), score)
        return cls.from_scores(score, classes)


class Labeller(ABC):
    name: str
    """Stored in prepared data, so it holds no path."""

    advice: str | None = None
    """What to tell a user who could do better than this labeller."""

    @abstractmethod
    def label(self, texts: Sequence[str], classes: int) -> Labels:
        """Put each text, judged alone, in one of 3, 5 or 10 ordered classes."""
