"""This module defines the example that a model is given, for every kind of corpus."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from kibitz.corpus.arrays import open_array
from kibitz.corpus.splits import SPLITS
from kibitz.errors import InputError
from kibitz.text.vocabulary import EOS

PACE_SECONDS = 5  # the pace is the number of comments in this many seconds
UNKNOWN_AGE = 2**30


class HistoryCache:
    """A track hands this to each of its moments, so that a model reads a comment only once."""

    def __init__(self) -> None:
        # Each precision of the model has its own states, which are keyed by a comment's tokens.
        self.states: dict[Any, dict[tuple[int, ...], Any]] = {}
        # These are candidates' log-likelihoods with no context, by sentiment. They often recur.
        self.likelihoods: dict[Any, dict[int | None, dict[tuple[int, ...], float]]] = {}


@dataclass(frozen=True)
class Example:
    """An Example holds a model's inputs and, if it is known, the comment to predict."""

    context: np.ndarray  # tokens, ending in EOS
    frames: np.ndarray | None = None  # [up to the window's frames, features], the latest last
    second: int = 0
    group: int = 0  # the index of the video or the post
    comment: np.ndarray | None = None  # tokens, ending in EOS unless it was cut
    sentiment: int | None = None
    ages: np.ndarray | None = None  # for each context token, whole seconds since it was written
    following: int | None = None  # the number of comments in the PACE_SECONDS after this second
    seed: int = 0  # added to the generator's seed, so that one batch can mix several seeds
    cache: HistoryCache | None = None
    spoken: int = 0  # so many of the context's first tokens are speech, and the rest comments
    # A general language model reads these lines first: each one's kind, and its tokens.
    preface: tuple[tuple[str, tuple[int, ...]], ...] = ()

    def token_ages(self) -> np.ndarray:
        return np.full(len(self.context), UNKNOWN_AGE) if self.ages is None else self.ages

    def speech(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the tokens of the context's speech, and their ages."""
        return self.context[: self.spoken], self.token_ages()[: self.spoken]

    def with_speech(self, tokens: np.ndarray, ages: np.ndarray) -> "Example":
        """Return the example with this speech in place of its own."""
        context = np.concatenate([tokens, self.context[self.spoken :]])
        ages = np.concatenate([ages, self.token_ages()[self.spoken :]])
        return replace(self, context=context, ages=ages, spoken=len(tokens))

    def with_comments_of(self, other: "Example") -> "Example":
        theirs = replace(self, context=other.context, ages=other.ages, spoken=other.spoken)
        return theirs.with_speech(*self.speech())

    def without_speech(self) -> "Example":
        return self.with_speech(*np.zeros((2, 0), np.int64))

    def without_comments(self) -> "Example":
        return self.with_comments_of(Example(np.array([EOS]), ages=np.zeros(1, np.int64)))

    def without_context(self) -> "Example":
        """Return the example with no input at all: no comments, speech or frames."""
        bare = replace(self, context=np.array([EOS]), ages=None, spoken=0, preface=())
        return replace(bare, frames=None, cache=None)


class Examples(Protocol):
    """This is one split as a dataset. The sizes, in tokens, are used to form batches."""

    context_sizes: np.ndarray
    comment_sizes: np.ndarray

    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Example: ...


def split_rows(folder: Path, split: str) -> np.ndarray:
    """Return the rows of the comments of a prepared folder that are in `split`."""
    splits = open_array(folder, "splits")
    present = [SPLITS[code] for code in np.unique(splits)]
    if split not in present:
        raise InputError(folder, f"has no {split} split, only {', '.join(present)}")
    return np.flatnonzero(splits == SPLITS.index(split))
