"""This module builds the report of `kibitz score` from samples alone, with no model or data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from kibitz.errors import InputError
from kibitz.evaluation.report import Outcome, Report, signature
from kibitz.metrics import TOKENIZATION, Sample, WordVectors, text_measures
from kibitz.metrics.measure import FEW_GROUPS, RESAMPLES
from kibitz.metrics.overlap import ROUGE_VARIANT
from kibitz.metrics.sample import tokenized

LOW_COVERAGE = 0.9


def score_samples(
    file: Path, samples: list[Sample], vectors: WordVectors | None, seed: int
) -> Report:
    """Return a report that compares the samples read from `file` with the trivial baselines."""
    groups = [sample.group for sample in samples]
    notes = list(_notes(samples))
    if vectors is not None:
        notes += _coverage_notes(file, samples, vectors)
    trivial = trivial_baselines(samples, seed)
    name = f"./{file.name}" if file.name in trivial else file.name

    model, *baselines = (
        Outcome(label, samples=answers, measures=text_measures(answers, vectors))
        for label, answers in {name: samples, **trivial}.items()
    )
    row, *rows = (outcome.row(model, groups, seed) for outcome in (model, *baselines))

    settings = {
        "lines": len(samples),
        "hypotheses": _range_text([len(sample.hypotheses) for sample in samples]),
        "references": _range_text([len(sample.references) for sample in samples]),
        "groups": _group_count(samples),
        "tok": TOKENIZATION,
        "rouge": ROUGE_VARIANT,
        "vectors": None if vectors is None else vectors.name,
        "resamples": RESAMPLES,
        "seed": seed,
    }
    return Report(signature(settings), [row], rows, name if rows else None, notes=notes)


def _range_text(counts: list[int]) -> str:
    return str(counts[0]) if min(counts) == max(counts) else f"{min(counts)}-{max(counts)}"


def _group_count(samples: list[Sample]) -> int:
    named = [sample.group for sample in samples if sample.group is not None]
    return len(set(named)) + len(samples) - len(named)


def _notes(samples: list[Sample]) -> Iterator[str]:
    groups = _group_count(samples)
    if len(samples) == 1:
        yield "One line gives no intervals and no baselines, and its CIDEr is always 0."
    elif groups == 1:
        yield "All the lines are of one group, so the intervals speak for that group alone."
    elif groups < FEW_GROUPS:
        yield f"With only {groups} lines or groups to resample, the intervals are too narrow."
    if all(len(sample.hypotheses) == 1 for sample in samples):
        yield "BLEU_self is left out: no line has two hypotheses."


def _coverage_notes(file: Path, samples: list[Sample], vectors: WordVectors) -> Iterator[str]:
    share = vectors.coverage([text for each in tokenized(samples) for text in each.references])
    if not share:
        raise InputError(file, "has no reference with a word in --vectors; check their language")
    if share < LOW_COVERAGE:
        yield f"The vectors cover only {share:.0%} of the references' tokens."


def trivial_baselines(samples: Sequence[Sample], seed: int) -> dict[str, list[Sample]]:
    """Answer each sample with as many references of other samples. A lone one gets no baseline."""
    if sum(1 for sample in samples if sample.references) < 2:
        return {}
    rng = np.random.default_rng(seed)
    return {"random": _random_baseline(samples, rng), "popular": _popular_baseline(samples, rng)}


def _random_baseline(samples: Sequence[Sample], rng: np.random.Generator) -> list[Sample]:
    pool = [text for sample in samples for text in sample.references]
    answered, start = [], 0
    for sample in samples:
        own, wanted = len(sample.references), len(sample.hypotheses)
        picks = rng.choice(len(pool) - own, wanted, replace=wanted > len(pool) - own)
        picks[picks >= start] += own
        answered.append(replace(sample, hypotheses=[pool[pick] for pick in picks]))
        start += own
    return answered


def _popular_baseline(samples: Sequence[Sample], rng: np.random.Generator) -> list[Sample]:
    """Answer with the most frequent references, except those that only this sample has."""
    frequency = Counter(text for sample in samples for text in dict.fromkeys(sample.references))
    texts = list(frequency)
    ranked = sorted((texts[at] for at in rng.permutation(len(texts))), key=lambda t: -frequency[t])
    answered = []
    for sample in samples:
        private = {text for text in sample.references if frequency[text] == 1}
        allowed = cycle(text for text in ranked if text not in private)
        answered.append(replace(sample, hypotheses=list(islice(allowed, len(sample.hypotheses)))))
    return answered
