"""This module ranks and writes without a model, to show what a figure is worth."""

from itertools import chain

import numpy as np

from kibitz.evaluation.report import Outcome
from kibitz.evaluation.scorer import Scorer
from kibitz.evaluation.splits import RECENT
from kibitz.metrics import macro_f1
from kibitz.metrics.tokens import unigrams_and_bigrams
from kibitz.text.tfidf import TextIndex

BASELINES = ("random", "rarest", "popular", "overlap")
_SPEECH_SECONDS = 12  # `overlap` reads the lines that began within so many
_DIVERSITY = ("bleu_self", "distinct", "empty", "looping", "copied", "stock")


def rank(scorer: Scorer, outcomes: dict[str, Outcome]) -> None:
    """Rank the candidates with each baseline, and add the measures to its outcome."""
    task = scorer.ranking_task
    counts = task.split.training_counts
    overlap = TextIndex(chain.from_iterable(task.candidates), unigrams_and_bigrams)
    popular = [np.array([counts[text] for text in texts]) for texts in task.candidates]
    scores = {
        "random": list(map(np.zeros_like, popular)),  # ties are broken at random
        "rarest": list(map(np.negative, popular)),
        "popular": popular,
        "overlap": [
            overlap.cosines(case.texts[-RECENT:], texts)
            + (overlap.cosines(lines, texts) if (lines := case.just_said(_SPEECH_SECONDS)) else 0)
            for case, texts in zip(task.cases, task.candidates, strict=True)
        ],
    }
    for name in BASELINES:
        outcomes[name].measures |= scorer.score_ranking(scores[name])


def write(scorer: Scorer, outcomes: dict[str, Outcome], count: int) -> None:
    """Answer with training comments (`random`, `popular`) or with the context (`overlap`)."""
    split, cases = scorer.ranking_task.split, scorer.cases
    drawn = np.random.default_rng(scorer.seed).choice(split.training_rows, (len(cases), count))
    written = {
        "random": [list(map(split.text, rows)) for rows in drawn],
        "popular": [[text for text, _ in split.training_counts.most_common(count)]] * len(cases),
        "overlap": [[*(case.texts or case.speech)][-count:] or [""] for case in cases],
    }
    for name, texts in written.items():
        scorer.score_comments(outcomes[name], texts)

    if names := split.profile.sentiments:
        asked = [turn % len(names) for turn in range(count)]
        scorer.score_control(outcomes["random"], [asked] * len(cases), names)
        true, commonest = [case.sentiment for case in cases], split.commonest_class()
        f1 = macro_f1(np.array(true), [commonest] * len(cases), len(names))
        outcomes["popular"].measures["predictor_f1"] = f1


def measure_real_comments(scorer: Scorer, count: int) -> Outcome:
    """Measure the diversity of the real comments, for comparison with the models'."""
    outcome = Outcome("real comments")
    scorer.score_comments(outcome, [case.references[:count] for case in scorer.cases])
    kept = {key: each for key, each in outcome.measures.items() if key.startswith(_DIVERSITY)}
    return Outcome(outcome.name, measures=kept)
