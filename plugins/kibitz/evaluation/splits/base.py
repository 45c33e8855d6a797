"""This module defines `Case` and `Split`, which are the same for videos and for posts."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.corpus.arrays import Ragged, Texts, open_array
from kibitz.corpus.examples import split_rows
from kibitz.corpus.profile import Profile
from kibitz.pipeline import Context

MAX_TRUE = 5  # true comments among a case's candidates
RECENT = 20  # the comments that count as "the context" in baselines and metrics
COMMENTS, SPEECH, FRAMES = INPUTS = ("comments", "speech", "frames")


@dataclass(frozen=True, kw_only=True)
class Case(Context):
    """A Case is a context to evaluate on, with the comments that people wrote for it."""

    group: int  # the index of its video or post
    references: list[str]  # what people wrote, each text once; the first MAX_TRUE are ranked
    sentiment: int | None = None  # of the first reference
    listed: Sequence[str] = ()  # a benchmark's own candidates

    def without(self, inputs: Collection[str]) -> "Case":
        """Return the moment as it is with none of the named `INPUTS`."""
        emptied: dict[str, dict[str, Any]] = {
            COMMENTS: {"texts": [], "ages": []},
            SPEECH: {"speech": (), "speech_ages": ()},
            FRAMES: {"frames": None},
        }
        return replace(self, **{k: v for name in inputs for k, v in emptied[name].items()})


class Split:
    """A Split is the sequence of cases in train, valid or test. A row is a comment's index."""

    unit: str  # what a case is called: "moment" or "post"
    has_timeline = False  # whether a context is the past of its video, and nothing else
    groups: np.ndarray  # the video or post of each of `rows`
    case_groups: np.ndarray  # and of each case

    def __init__(self, folder: Path, name: str, profile: Profile) -> None:
        self.folder, self.profile = folder, profile
        self.rows = split_rows(folder, name)
        # The stored token ids of each text read so far. A benchmark's tokenizer cannot be rerun.
        self.tokens: dict[str, np.ndarray] = {}
        self._texts: Texts | list[str] = Texts(folder, "comments")
        self._tokens = Ragged.open(folder, "comments.tokens")
        self._labels = open_array(folder, "labels")

    def __len__(self) -> int:
        raise NotImplementedError

    def __getitem__(self, index: int) -> Case:
        raise NotImplementedError

    def decoy_rows(self, case: Case) -> np.ndarray:
        """Return the rows of this split's comments that are unrelated to the case."""
        raise NotImplementedError

    def later_rows(self, case: Case) -> np.ndarray:
        """Return those of `decoy_rows` that come after the case. Only a timeline has them."""
        raise NotImplementedError

    def topic(self, case: Case) -> list[str]:
        """Return the texts that stand in for the title of the case's video or post."""
        return [*case.texts]

    def text(self, row: int) -> str:
        text = self._texts[row]
        if text not in self.tokens:
            self.tokens[text] = self._tokens[row]
        return text

    def plain_texts(self, rows: np.ndarray) -> list[str]:
        """Return texts without remembering their tokens, for a pass over a whole corpus."""
        return list(map(self._texts.__getitem__, rows.tolist()))

    def different(self, rows: Iterable[int], limit: int, besides: Iterable[str] = ()) -> list[str]:
        """Return the first `limit` different texts of `rows` that are not in `besides`."""
        found: dict[str, None] = {}
        excluded = set(besides)
        for row in rows:
            if len(found) >= limit:
                break
            if (text := self.text(row)) not in excluded:
                found[text] = None
        return list(found)

    @cached_property
    def training_rows(self) -> np.ndarray:
        return split_rows(self.folder, "train")

    @cached_property
    def training_counts(self) -> Counter[str]:
        return Counter(map(self._texts.__getitem__, self.training_rows.tolist()))

    def commonest_class(self) -> int:
        return int(np.bincount(self._labels[self.training_rows]).argmax())
