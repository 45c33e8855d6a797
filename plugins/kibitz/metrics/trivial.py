"""Baselines that need only the samples: they answer each with references of the others."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from kibitz.metrics.sample import Sample


def trivial_baselines(samples: Sequence[Sample], seed: int) -> dict[str, list[Sample]]:
    """Each writes as many hypotheses as the sample has. There are none for a lone sample."""
    if sum(1 for sample in samples if sample.references) < 2:
        return {}
    rng = np.random.default_rng(seed)
    return {"random": _random(samples, rng), "popular": _popular(samples, rng)}


def _random(samples: Sequence[Sample], rng: np.random.Generator) -> list[Sample]:
    pool = [text for sample in samples for text in sample.references]
    answered, start = [], 0
    for sample in samples:
        own, wanted = len(sample.references), len(sample.hypotheses)
        picks = rng.choice(len(pool) - own, wanted, replace=wanted > len(pool) - own)
        picks[picks >= start] += own
        answered.append(replace(sample, hypotheses=[pool[pick] for pick in picks]))
        start += own
    return answered


def _popular(samples: Sequence[Sample], rng: np.random.Generator) -> list[Sample]:
    """The references that the most samples have, but for any that only this one has."""
    holders = Counter(text for sample in samples for text in dict.fromkeys(sample.references))
    texts = list(holders)
    ranked = sorted((texts[at] for at in rng.permutation(len(texts))), key=lambda t: -holders[t])
    answered = []
    for sample in samples:
        private = {text for text in sample.references if holders[text] == 1}
        allowed = cycle(text for text in ranked if text not in private)
        answered.append(replace(sample, hypotheses=list(islice(allowed, len(sample.hypotheses)))))
    return answered
