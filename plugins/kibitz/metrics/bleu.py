"""This module computes BLEU_ref and BLEU_self (So-TVAE, Eq. 22 and 23) as sacrebleu corpus BLEU."""

from collections.abc import Sequence
from functools import partial
from itertools import permutations

import numpy as np
from sacrebleu.metrics.bleu import BLEU, BLEUScore

from kibitz.metrics.measure import Measure
from kibitz.metrics.sample import Tokenized

_ORDERS = (1, 4)
_STATISTICS = 10  # the two lengths, then matches and n-grams at each of four orders

# `force` stops the warning that the text looks tokenized, which it is.
_scorer = partial(BLEU, tokenize="none", force=True)


def bleu_ref(samples: Sequence[Tokenized]) -> dict[str, Measure]:
    """Score every hypothesis against all the references of its sample."""
    statistics = np.zeros((len(samples), _STATISTICS))
    for row, sample in zip(statistics, samples, strict=True):
        if sample.comparable:
            # A scorer built with references counts their n-grams once, for all hypotheses.
            scorer = _scorer(references=[[" ".join(each)] for each in sample.references])
            for hypothesis in sample.hypotheses:
                row += _statistics(scorer.corpus_score([" ".join(hypothesis)], None))
    return _measures("bleu_ref", statistics)


def bleu_self(samples: Sequence[Tokenized]) -> dict[str, Measure]:
    """Score every hypothesis against each other hypothesis of its sample, one at a time."""
    scorer = _scorer()
    statistics = np.zeros((len(samples), _STATISTICS))
    for row, sample in zip(statistics, samples, strict=True):
        if pairs := list(permutations(map(" ".join, sample.hypotheses), 2)):
            firsts, seconds = zip(*pairs, strict=True)
            row += _statistics(scorer.corpus_score(firsts, [seconds]))
    return _measures("bleu_self", statistics)


def _statistics(score: BLEUScore) -> list[int]:
    return [score.sys_len, score.ref_len, *score.counts, *score.totals]


def _measures(name: str, statistics: np.ndarray) -> dict[str, Measure]:
    return {f"{name}@{n}": Measure(statistics, partial(_bleu, order=n)) for n in _ORDERS}


def _bleu(sums: np.ndarray, order: int) -> np.ndarray:
    # Without the effective order, a model that only ever writes 哈哈 has no 4-gram, and so the
    # best possible BLEU_self@4.
    score = partial(
        BLEU.compute_bleu, smooth_method="exp", effective_order=True, max_ngram_order=order
    )
    rows = list(map(tuple, sums.round().astype(np.int64).tolist()))
    figures = {
        row: score([*row[2:6]], [*row[6:]], row[0], row[1]).score if any(row) else np.nan
        for row in set(rows)  # resamples of few videos repeat
    }
    return np.minimum([figures[row] for row in rows], 100)  # exp(log(100)) is a little more
