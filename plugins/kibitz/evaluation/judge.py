"""Measures of rankings and of written comments, the same for models and baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kibitz.evaluation.candidates import Exam
from kibitz.evaluation.report import Outcome
from kibitz.evaluation.splits import RECENT
from kibitz.metrics import (
    Measure,
    Sample,
    WordVectors,
    best_rank,
    ranking_measures,
    ratio_of,
    text_measures,
    tokenize,
)
from kibitz.sentiment import Labeller


@dataclass
class Judge:
    exam: Exam
    seed: int
    labeller: Labeller | None = None
    vectors: WordVectors | None = None

    def ranking(self, scores: Sequence[np.ndarray]) -> dict[str, Measure]:
        rng = np.random.default_rng(self.seed)
        ranks = [best_rank(*pair, rng) for pair in zip(scores, self._is_true, strict=True)]
        measures = ranking_measures(ranks)
        if self.exam.split.unit == "moment" and self._unseen.any():
            measures["mrr_unseen"] = ratio_of(self._unseen / ranks, self._unseen)
        return measures

    def writing(self, outcome: Outcome, written: Sequence[list[str]]) -> None:
        outcome.samples = [
            Sample(texts, case.references, " / ".join(case.context[-5:]), case.group)
            for texts, case in zip(written, self.exam.cases, strict=True)
        ]
        outcome.measures |= text_measures(outcome.samples, self.vectors)
        if self.exam.split.unit == "moment":
            copies = [
                sum(tuple(tokenize(text)) in recent for text in texts)
                for texts, recent in zip(written, self._recent, strict=True)
            ]
            outcome.measures["copied"] = ratio_of(copies, list(map(len, written)), 100)

    def control(self, outcome: Outcome, asked: Sequence[list[int]], names: Sequence[str]) -> None:
        """`asked` has the class of each of the outcome's hypotheses."""
        if self.labeller is None:
            return
        texts = [text for sample in outcome.samples for text in sample.hypotheses]
        given = self.labeller.label(texts, len(names)).index
        counts = np.zeros((len(asked), len(names), len(names)), np.int64)
        cases = np.repeat(np.arange(len(asked)), list(map(len, asked)))
        np.add.at(counts, (cases, np.concatenate(asked), given), 1)
        agreed, wanted = counts.diagonal(axis1=1, axis2=2), counts.sum(2)
        outcome.confusion = counts.sum(0).tolist()
        outcome.measures["control"] = ratio_of(agreed.sum(1), wanted.sum(1), 100)
        for index in np.flatnonzero(wanted.any(0)):
            share = ratio_of(agreed[:, index], wanted[:, index], 100)
            outcome.measures[f"control_{names[index]}"] = share

    @cached_property
    def _is_true(self) -> list[list[bool]]:
        pairs = zip(self.exam.cases, self.exam.candidates, strict=True)
        return [[text in case.references for text in candidates] for case, candidates in pairs]

    @cached_property
    def _recent(self) -> list[set[tuple[str, ...]]]:
        return [
            {tuple(tokenize(text)) for text in case.context[-RECENT:]} for case in self.exam.cases
        ]

    @cached_property
    def _unseen(self) -> np.ndarray:
        """Whether none of a case's true comments is in its context."""
        return np.array(
            [
                recent.isdisjoint(tuple(tokenize(text)) for text in case.references)
                for case, recent in zip(self.exam.cases, self._recent, strict=True)
            ]
        )
