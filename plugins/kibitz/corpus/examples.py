"""This module defines the example that a model is given, for every kind of corpus."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from kibitz.corpus.arrays import open_array
from kibitz.corpus.splits import SPLITS
from kibitz.errors import InputError
from kibitz.text.vocabulary import EOS

PACE_SECONDS = 5  # the pace is the number of comments in this many seconds


@dataclass(frozen=True)
class Example:
    """An Example holds a model's inputs and, if it is known, the comment to predict."""

    context: np.ndarray  # tokens, ending in EOS
    frames: np.ndarray | None = None  # [up to the window's frames, features], the latest last
    second: int = 0
    group: int = 0  # the index of the video or the post
    comment: np.ndarray | None = None  # tokens, ending in EOS
    sentiment: int | None = None
    ages: np.ndarray | None = None  # for each context token, whole seconds since it was written
    following: int | None = None  # the number of comments in the PACE_SECONDS after this second
    seed: int = 0  # added to the generator's seed, so that one batch can mix several seeds

    def without_context(self) -> "Example":
        return replace(self, context=np.array([EOS]), frames=None, ages=None)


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
