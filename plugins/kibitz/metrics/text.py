"""This module computes BLEU and the measures of repetition, and gathers all metrics of text."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import groupby, permutations

import numpy as np
from sacrebleu.metrics.bleu import BLEU, BLEUScore

from kibitz.metrics.embedding import WordVectors, embedding_measures
from kibitz.metrics.measure import Measure, mean_of, pooled, ratio_of
from kibitz.metrics.overlap import cider, meteor, rouge_l
from kibitz.metrics.sample import Sample, Tokenized, tokenized
from kibitz.metrics.tokens import is_spaced_word, ngram_counts, words

_ORDERS = (1, 4)
_STATISTICS = 10  # the two lengths, then matches and n-grams at each of four orders

# `force` stops the warning that the text looks tokenized, which it is.
_scorer = partial(BLEU, tokenize="none", force=True)

_LOOP_REPEATS = 4
_LAUGHTER = {"ha", "haha", "he", "ho", "la", "lol"}
# With one character for each word, this finds a phrase 4 times in a row, or a long one 3 times.
_LOOP = re.compile(r"(.{2,3})\1{3}|(.{4,40})\2{2}", re.DOTALL)


def text_measures(
    samples: Sequence[Sample], vectors: WordVectors | None = None
) -> dict[str, Measure]:
    """Return each metric by its key. Every measure has one item for each sample, in order."""
    tokens = tokenized(samples)
    written = [sample.hypotheses for sample in tokens]
    return {
        **bleu_ref(tokens),
        **(bleu_self(tokens) if any(len(texts) > 1 for texts in written) else {}),
        "distinct@1": distinct(tokens, 1),
        "distinct@2": distinct(tokens, 2),
        "different": mean_of([len(set(filter(None, texts))) for texts in written]),
        "empty": pooled([[not text for text in texts] for texts in written], 100),
        "looping": pooled([list(map(is_looping, sample.hypotheses)) for sample in samples], 100),
        "rouge_l": rouge_l(tokens),
        "cider": cider(tokens),
        "meteor": meteor(tokens),
        **({} if vectors is None else embedding_measures(tokens, vectors)),
    }


def bleu_ref(samples: Sequence[Tokenized]) -> dict[str, Measure]:
    """Score every hypothesis against all its references, as corpus BLEU (So-TVAE's Eq. 22)."""
    statistics = np.zeros((len(samples), _STATISTICS))
    for row, sample in zip(statistics, samples, strict=True):
        if sample.comparable:
            # A scorer built with references counts their n-grams once, for all hypotheses.
            scorer = _scorer(references=[[" ".join(each)] for each in sample.references])
            for hypothesis in sample.hypotheses:
                row += _statistics(scorer.corpus_score([" ".join(hypothesis)], None))
    return _measures("bleu_ref", statistics)


def bleu_self(samples: Sequence[Tokenized]) -> dict[str, Measure]:
    """Score every hypothesis against each other one of its sample in turn (So-TVAE's Eq. 23)."""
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


def distinct(samples: Sequence[Tokenized], n: int) -> Measure:
    """Return Distinct-n (Li et al., 2016): different n-grams, in percent of all n-grams written.

    An n-gram written c times gives 1/c to each use, so the shares sum to the different n-grams.
    Shares keep their value when they are resampled. Counting again in each resample would put the
    whole interval below the figure, because a resample repeats a third of its items.
    """
    counts = ngram_counts([each for sample in samples for each in sample.hypotheses], n)
    shares = counts @ (1 / np.maximum(counts.sum(axis=0), 1))
    owner = np.repeat(np.arange(len(samples)), [len(sample.hypotheses) for sample in samples])
    different, written = (np.bincount(owner, e, len(samples)) for e in (shares, counts.sum(axis=1)))
    return ratio_of(different, written, 100)


def is_looping(text: str) -> bool:
    """Return whether a text repeats itself as a stuck decoder does, and not as people do.

    Punctuation, emoji and numbers are ignored, and a repeated character (哈哈哈) counts once.
    """
    codes: dict[str, str] = {}
    encoded = []
    for word, run in groupby(word for word in words(text) if word[0].isalpha()):
        if len(list(run)) >= _LOOP_REPEATS and is_spaced_word(word) and word not in _LAUGHTER:
            return True
        encoded.append(codes.setdefault(word, chr(len(codes))))
    return _LOOP.search("".join(encoded)) is not None
