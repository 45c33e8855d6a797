"""What the text metrics score."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from kibitz.metrics.tokens import Tokens, tokenize


@dataclass(frozen=True)
class Sample:
    """One moment or post: what a model wrote, and what people wrote."""

    hypotheses: list[str]
    references: list[str]
    context: str = ""
    group: int | str | None = None  # its video or post, which the bootstrap draws whole


@dataclass(frozen=True)
class Tokenized:
    hypotheses: list[Tokens]
    references: list[Tokens]  # none is empty

    @property
    def comparable(self) -> list[Tokens]:
        """The hypotheses, if there is a reference to compare them with."""
        return self.hypotheses if self.references else []


def tokenized(samples: Iterable[Sample]) -> list[Tokenized]:
    @cache
    def cut(text: str) -> Tokens:
        return tuple(tokenize(text))

    return [
        Tokenized(list(map(cut, each.hypotheses)), list(filter(None, map(cut, each.references))))
        for each in samples
    ]
