"""The trivial baselines, which stand beside every figure."""

from itertools import chain

import numpy as np

from kibitz.evaluation.judge import Judge
from kibitz.evaluation.report import Outcome
from kibitz.evaluation.splits import RECENT
from kibitz.metrics import macro_f1
from kibitz.metrics.tokens import unigrams_and_bigrams
from kibitz.text.tfidf import TextIndex

BASELINES = ("random", "rarest", "popular", "overlap")
_OF_VIEWERS = ("bleu_self", "distinct", "empty", "looping", "copied")


def rank_trivially(judge: Judge, outcomes: dict[str, Outcome]) -> None:
    exam = judge.exam
    counts, overlap = (
        exam.split.training_counts,
        TextIndex(chain.from_iterable(exam.candidates), unigrams_and_bigrams),
    )
    popular = [np.array([counts[text] for text in texts]) for texts in exam.candidates]
    scores = {
        "random": list(map(np.zeros_like, popular)),  # ties are broken at random
        "rarest": list(map(np.negative, popular)),
        "popular": popular,
        "overlap": [
            overlap.cosines(case.context[-RECENT:], texts)
            for case, texts in zip(exam.cases, exam.candidates, strict=True)
        ],
    }
    for name in BASELINES:
        outcomes[name].measures |= judge.ranking(scores[name])


def write_trivially(judge: Judge, outcomes: dict[str, Outcome], count: int) -> None:
    """`random` and `popular` answer with training comments, and `overlap` echoes the context."""
    split, cases = judge.exam.split, judge.exam.cases
    drawn = np.random.default_rng(judge.seed).choice(split.training_rows, (len(cases), count))
    written = {
        "random": [list(map(split.text, rows)) for rows in drawn],
        "popular": [[text for text, _ in split.training_counts.most_common(count)]] * len(cases),
        "overlap": [case.context[-count:] or [""] for case in cases],
    }
    for name, texts in written.items():
        judge.writing(outcomes[name], texts)

    if names := split.profile.sentiments:
        asked = [turn % len(names) for turn in range(count)]
        judge.control(outcomes["random"], [asked] * len(cases), names)
        true, commonest = [case.sentiment for case in cases], split.commonest_class()
        f1 = macro_f1(np.array(true), [commonest] * len(cases), len(names))
        outcomes["popular"].measures["predictor_f1"] = f1


def viewers(judge: Judge, count: int) -> Outcome:
    """The diversity of the real comments themselves."""
    outcome = Outcome("real comments")
    judge.writing(outcome, [case.references[:count] for case in judge.exam.cases])
    kept = {key: each for key, each in outcome.measures.items() if key.startswith(_OF_VIEWERS)}
    return Outcome(outcome.name, kept)
