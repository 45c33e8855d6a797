"""ROUGE-L (Lin, 2004): the F1 of the longest common subsequence, with the best reference."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Indel
from rapidfuzz.process import cdist

from kibitz.metrics.measure import Measure, pooled
from kibitz.metrics.sample import Tokenized


def rouge_l(samples: Sequence[Tokenized]) -> Measure:
    return pooled([_best(sample) for sample in samples], 100)


def _best(sample: Tokenized) -> np.ndarray:
    # Indel similarity is 2 LCS / (m + n), which is that F1.
    scores = cdist(
        sample.comparable, sample.references, scorer=Indel.normalized_similarity, dtype=np.float64
    )
    return scores.max(axis=1, initial=0)
