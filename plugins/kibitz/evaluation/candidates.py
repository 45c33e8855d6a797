"""The protocols: which cases are taken, and which decoys stand beside their true comments."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kibitz.errors import InputError
from kibitz.evaluation.splits import Case, Split
from kibitz.evaluation.splits.base import MOST_TRUE
from kibitz.metrics.tokens import unigrams_and_bigrams
from kibitz.text.tfidf import TextIndex

LATER, SAME_VIDEO, LIVEBOT = PROTOCOLS = ("later", "same-video", "livebot")
CANDIDATES = 100
_POPULAR, _PLAUSIBLE = 20, 50
_SEARCHED = 100_000  # training comments among which the plausible ones are sought
_TRIES = 5000  # comments drawn in search of different decoys

Decoys = Callable[[Case, int, np.random.Generator], list[str]]


@dataclass
class Exam:
    """What every model of one table is asked."""

    split: Split
    cases: list[Case] = field(default_factory=list)
    candidates: list[list[str]] = field(default_factory=list)  # empty if nothing is ranked
    skipped: int = 0  # for want of decoys
    protocol: str | None = None  # the one that gave the candidates

    @property
    def groups(self) -> list[int]:
        return [case.group for case in self.cases]


def set_exam(split: Split, protocol: str | None, limit: int, seed: int) -> Exam:
    """Return a seeded sample of `limit` cases, or all if it is 0.

    With no `protocol` there are no candidates. Posts and a benchmark's records have no timeline,
    so `later` gives them the exam of `same-video`, under that name.
    """
    if protocol == LATER and not split.has_timeline:
        protocol = SAME_VIDEO
    exam = Exam(split, protocol=protocol)
    decoys = _Livebot(split, seed) if protocol == LIVEBOT else _unrelated(split, protocol)
    for index in np.random.default_rng(seed).permutation(len(split)).tolist():
        if limit and len(exam.cases) == limit:
            break
        case = split[index]
        if protocol == LIVEBOT and case.listed:
            exam.candidates.append(list(case.listed))
        elif protocol:
            true = case.references[:MOST_TRUE]
            found = true + decoys(
                case, CANDIDATES - len(true), np.random.default_rng([seed, index])
            )
            if len(found) < CANDIDATES:
                exam.skipped += 1
                continue
            exam.candidates.append(found)
        exam.cases.append(case)
    if not exam.cases and not exam.skipped:
        raise InputError(split.folder, f"has no {split.unit} with enough comments in this split")
    return exam


def _unrelated(split: Split, protocol: str | None) -> Decoys:
    """Draw comment by comment, so that a decoy is as likely a stock phrase as a true one is.

    A decoy whose text also stands in the context is kept. Viewers repeat each other, in true
    comments too, so without such decoys every repeated candidate would be a true one.
    """
    rows_of = split.later_rows if protocol == LATER else split.decoy_rows

    def decoys(case: Case, count: int, rng: np.random.Generator) -> list[str]:
        return split.different(_shuffled(rows_of(case), rng), count, case.references)

    return decoys


class _Livebot:
    """All from the training comments: popular ones, ones near the topic, and random ones."""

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
    return iter(rng.choice(rows, min(len(rows), _TRIES), replace=False).tolist())
