"""This module samples the cases to evaluate, and draws the decoys (wrong candidates) for each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from kibitz.errors import InputError
from kibitz.evaluation.splits import Case, Split
from kibitz.evaluation.splits.base import MAX_TRUE
from kibitz.metrics.tokens import unigrams_and_bigrams
from kibitz.text.tfidf import TextIndex

LATER, SAME_VIDEO, LIVEBOT = PROTOCOLS = ("later", "same-video", "livebot")
CANDIDATES = 100
_POPULAR, _PLAUSIBLE = 20, 50  # decoys of each kind in the LiveBot protocol
_SEARCHED = 100_000  # training comments among which the plausible ones are sought
_MAX_DRAWS = 5000  # comments drawn in search of different decoys

Decoys = Callable[[Case, int, np.random.Generator], list[str]]


@dataclass
class RankingTask:
    """A RankingTask holds the cases and candidates that every model of one table is given."""

    split: Split
    cases: list[Case] = field(default_factory=list)
    candidates: list[list[str]] = field(default_factory=list)  # empty if nothing is ranked
    skipped: int = 0  # cases that had too few decoys
    protocol: str | None = None  # the one that gave the candidates

    @property
    def groups(self) -> list[int]:
        return [case.group for case in self.cases]


def build_ranking_task(split: Split, protocol: str | None, limit: int, seed: int) -> RankingTask:
    """Return a seeded sample of `limit` cases, or all if it is 0, with their candidates.

    With no `protocol` there are no candidates. `later` falls back to `same-video` if no case has
    enough later decoys, or if the data has no timeline (posts, and a benchmark's records).
    """
    if protocol == LATER and not split.has_timeline:
        protocol = SAME_VIDEO
    task = RankingTask(split, protocol=protocol)
    decoys: Decoys = partial(_unrelated_decoys, split, protocol)
    if protocol == LIVEBOT:
        decoys = _LivebotDecoys(split, seed)
    for index in np.random.default_rng(seed).permutation(len(split)).tolist():
        if limit and len(task.cases) == limit:
            break
        case = split[index]
        if protocol == LIVEBOT and case.listed:
            task.candidates.append(list(case.listed))
        elif protocol:
            true = case.references[:MAX_TRUE]
            rng = np.random.default_rng([seed, index])
            found = true + decoys(case, CANDIDATES - len(true), rng)
            if len(found) < CANDIDATES:
                task.skipped += 1
                continue
            task.candidates.append(found)
        task.cases.append(case)
    if not task.cases and not task.skipped:
        raise InputError(split.folder, f"has no {split.unit} with enough comments in this split")
    if protocol == LATER and not task.cases:
        return build_ranking_task(split, SAME_VIDEO, limit, seed)
    return task


def _unrelated_decoys(
    split: Split, protocol: str | None, case: Case, count: int, rng: np.random.Generator
) -> list[str]:
    """Draw comments, not different texts, so stock phrases are as common as in true comments.

    A decoy whose text also stands in the context is kept. Viewers repeat each other, in true
    comments too, so without such decoys every repeated candidate would be a true one.
    """
    rows = split.later_rows(case) if protocol == LATER else split.decoy_rows(case)
    return split.different(_shuffled(rows, rng), count, case.references)


class _LivebotDecoys:
    """This draws LiveBot's decoys from the training comments: popular, on-topic and random ones."""

    def __init__(self, split: Split, seed: int) -> None:
        self._split, self._seed = split, seed
        self._plausible: dict[int, list[str]] = {}

    def __call__(self, case: Case, count: int, rng: np.random.Generator) -> list[str]:
        split, index = self._split, self._index
        if case.group not in self._plausible:
            nearest = np.argsort(-index.cosines(split.topic(case)), kind="stable")[:_PLAUSIBLE]
            self._plausible[case.group] = [index.texts[row] for row in nearest]
        chosen = dict.fromkeys([*self._popular, *self._plausible[case.group]])
        kept = [text for text in chosen if text not in case.references]
        rows = _shuffled(split.training_rows, rng)
        return kept + split.different(rows, count - len(kept), kept + case.references)

    @cached_property
    def _popular(self) -> list[str]:
        return [text for text, _ in self._split.training_counts.most_common(_POPULAR)]

    @cached_property
    def _index(self) -> TextIndex:
        rows = np.random.default_rng(self._seed).permutation(self._split.training_rows)
        return TextIndex(map(self._split.text, rows[:_SEARCHED]), unigrams_and_bigrams)


def _shuffled(rows: np.ndarray, rng: np.random.Generator) -> Iterator[int]:
    return iter(rng.choice(rows, min(len(rows), _MAX_DRAWS), replace=False).tolist())
