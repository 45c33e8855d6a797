"""This module defines the records that the stages pass on, and the three kinds of stage."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, Protocol

import numpy as np

from kibitz.corpus.examples import Example
from kibitz.decoding.options import Options
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.moderation import SELF_HARM_NOTICE

FIT = "fit"  # the name of the score for how well a candidate fits its context
SELF_HARM = "self-harm"  # the reason for refusing every answer to a context that speaks of it
COPY_REACH = 50  # a comment should not copy one of so many of the context's latest


@dataclass(frozen=True)
class Context:
    """A Context is a moment of a video, or a post. Everything in it is listed oldest first."""

    texts: Sequence[str] = ()  # the viewers' comments, or the post, which may be only pictures
    ages: Sequence[float] | None = None  # the seconds since each, if they are known
    speech: Sequence[str] = ()  # the lines that have begun
    speech_ages: Sequence[float] | None = None
    # [pictures, features]: one a second, or the post's images. A server's are JPEG files instead.
    frames: np.ndarray | None = None
    second: int = 0
    language: str | None = None  # en, zh or ja, if more than these few texts tells it

    def cleaned(self) -> "Context":
        """Return the context without texts that are empty once cleaned, and with whole ages."""
        texts, ages = _cleaned(self.texts, self.ages, "ages", "comment of the context")
        lines, line_ages = _cleaned(self.speech, self.speech_ages, "speech_ages", "line of speech")
        return replace(self, texts=texts, ages=ages, speech=lines, speech_ages=line_ages)

    def with_jpeg_files(self, most: int) -> "Context":
        """Return the context with its last pictures, for a model that takes them as files."""
        pictures = self.frames[-most:] if self.frames is not None and most else ()
        if not all(isinstance(each, bytes) for each in pictures):
            raise KibitzError("this model looks at pictures, not at their features")
        return replace(self, frames=np.array(pictures, object) if len(pictures) else None)

    def latest(self, count: int) -> "Context":
        """Return the context with only its last `count` texts."""
        return replace(self, texts=self.texts[-count:], ages=self.ages and self.ages[-count:])

    def just_written(self, seconds: float) -> list[str]:
        """Return the texts of the last so many seconds. One of unknown age counts as new."""
        return _within(seconds, self.texts, self.ages)

    def just_said(self, seconds: float) -> list[str]:
        """Return the same of the speech."""
        return _within(seconds, self.speech, self.speech_ages)


def _cleaned(
    texts: Sequence[str], ages: Sequence[float] | None, argument: str, noun: str
) -> tuple[list[str], list[int] | None]:
    """Return the texts that are not empty once cleaned, and their ages in whole seconds."""
    texts = [texts] if isinstance(texts, str) else texts
    if ages is not None and not (len(ages) == len(texts) and all(0 <= age < 1e9 for age in ages)):
        raise KibitzError(f"{argument} must give the seconds since each {noun}")
    kept = {at: text for at, text in enumerate(map(clean_text, texts)) if text}
    return list(kept.values()), None if ages is None else [math.ceil(ages[at]) for at in kept]


def _within(seconds: float, texts: Sequence[str], ages: Sequence[float] | None) -> list[str]:
    return [text for text, age in zip(texts, ages or repeat(0), strict=False) if age <= seconds]


@dataclass(frozen=True)
class Prompt:
    """A Prompt asks for comments on one context. Every stage is given it."""

    context: Context
    example: Example  # the context as the model reads it
    options: Options
    # A track's latest comments. The pipeline avoids them, and adds those that it chooses.
    shown: deque[str] = field(default_factory=lambda: deque(maxlen=0))
    # The sentiment of each comment that is wanted, or None for any. The pipeline fills it in.
    wanted: Sequence[str | None] = ()


@dataclass(frozen=True)
class Candidate:
    """A Candidate is one comment or reply, from its proposal until it is shown."""

    text: str
    sentiment: str | None = None  # the class that it was proposed for
    retrieved: bool = False  # true if a person wrote it
    scores: Mapping[str, float] = field(default_factory=dict, hash=False)  # by their scorers' names
    attention: tuple[float, ...] | None = None  # on each input token, averaged over the steps

    @property
    def generated(self) -> bool:
        return not self.retrieved

    @property
    def score(self) -> float:
        return sum(self.scores.values())

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"score": self.score, "generated": self.generated}


class Answer(list[Candidate]):
    """An Answer is the list of chosen comments. It also counts the refused ones, by reason."""

    def __init__(self, chosen: Iterable[Candidate] = (), reasons: Iterable[str] = ()) -> None:
        super().__init__(chosen)
        self.refused = Counter(reasons)

    @property
    def notice(self) -> str | None:
        """Return what to tell the writer of a context that speaks of self-harm, and else None."""
        return SELF_HARM_NOTICE if SELF_HARM in self.refused else None

    def remarks(self, *warnings: str) -> dict[str, Any]:
        """Return the fields `refused` and `warnings` of a JSON answer, each only if it has any."""
        fields = {"refused": self.refused, "warnings": [*filter(None, [self.notice, *warnings])]}
        return {name: value for name, value in fields.items() if value}


class Proposer(Protocol):
    """A Proposer offers candidates, besides those that the model draws."""

    def propose(self, prompt: Prompt) -> Iterable[Candidate]: ...


class Filter(Protocol):
    """A Filter gives for each candidate the reason to refuse it, or None to let it pass."""

    def check(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[str | None]: ...


class Scorer(Protocol):
    """A Scorer gives each candidate a score, which replaces an earlier one of the same name."""

    name: str

    def score(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[float]: ...
