"""This module computes the metrics of rankings and of written comments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kibitz.evaluation.candidates import RankingTask
from kibitz.evaluation.report import Outcome
from kibitz.evaluation.splits import RECENT, Case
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
from kibitz.metrics.copies import holds_stock_phrase, is_copy
from kibitz.sentiment import Labeller


@dataclass
class Scorer:
    """A Scorer measures the answers to one ranking task, alike for models and for baselines."""

    ranking_task: RankingTask
    seed: int
    labeller: Labeller | None = None
    vectors: WordVectors | None = None

    @property
    def cases(self) -> list[Case]:
        return self.ranking_task.cases

    def score_ranking(self, scores: Sequence[np.ndarray]) -> dict[str, Measure]:
        rng = np.random.default_rng(self.seed)
        ranks = [best_rank(*pair, rng) for pair in zip(scores, self._is_true, strict=True)]
        measures = ranking_measures(ranks)
        if self.ranking_task.split.unit == "moment" and self._unseen.any():
            measures["mrr_unseen"] = ratio_of(self._unseen / ranks, self._unseen)
        return measures

    def score_comments(
        self, outcome: Outcome, written: Sequence[list[str]], retrieved: Sequence[list[bool]] = ()
    ) -> None:
        """Measure comments. Without `retrieved`, all are people's words, as a baseline's are."""
        retrieved = retrieved or [[True] * len(texts) for texts in written]
        outcome.samples = [
            Sample(texts, case.references, _shown(case), case.group, flags)
            for texts, flags, case in zip(written, retrieved, self.cases, strict=True)
        ]
        outcome.measures |= text_measures(outcome.samples, self.vectors)
        if self.ranking_task.split.unit == "moment":
            same = [
                sum(tuple(tokenize(text)) in recent for text in texts)
                for texts, recent in zip(written, self._recent, strict=True)
            ]
            outcome.measures["copied"] = ratio_of(same, list(map(len, written)), 100)
            copies = [
                sum(is_copy(text, case.texts[-RECENT:]) for text in texts)
                for texts, case in zip(written, self.cases, strict=True)
            ]
            outcome.measures["copied_loosely"] = ratio_of(copies, list(map(len, written)), 100)
        if self.labeller and (classes := len(self.ranking_task.split.profile.sentiments)):
            texts, sizes = [text for own in written for text in own], list(map(len, written))
            given, is_stock = self.labeller.label(texts, classes).index, np.zeros(len(texts))
            for rows in (np.flatnonzero(given == index) for index in range(classes)):
                is_stock[rows] = holds_stock_phrase([texts[row] for row in rows])
            totals = np.bincount(np.repeat(range(len(written)), sizes), is_stock, len(written))
            outcome.measures["stock"] = ratio_of(totals, sizes, 100)

    def score_control(
        self, outcome: Outcome, asked: Sequence[list[int]], names: Sequence[str]
    ) -> None:
        """Measure how often the labeller finds the sentiment `asked` for each hypothesis."""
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
        pairs = zip(self.cases, self.ranking_task.candidates, strict=True)
        return [[text in case.references for text in candidates] for case, candidates in pairs]

    @cached_property
    def _recent(self) -> list[set[tuple[str, ...]]]:
        return [{tuple(tokenize(text)) for text in case.texts[-RECENT:]} for case in self.cases]

    @cached_property
    def _unseen(self) -> np.ndarray:
        """Return, for each case, whether none of its true comments is in its context."""
        return np.array(
            [
                recent.isdisjoint(tuple(tokenize(text)) for text in case.references)
                for case, recent in zip(self.cases, self._recent, strict=True)
            ]
        )


def _shown(case: Case) -> str:
    """Return the end of a case's context, for a reader of the samples."""
    return " / ".join([*(f"(said) {line}" for line in case.speech[-3:]), *case.texts[-5:]])
