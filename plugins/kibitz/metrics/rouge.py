"""This module computes ROUGE-L (Lin, 2004) as the COCO caption scorer does.

Precision and recall are those of the longest common subsequence. Each is the largest over the
references, so the two may come from different references.
"""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist

from kibitz.metrics.measure import Measure, divide, pooled
from kibitz.metrics.sample import Tokenized

ROUGE_VARIANT = "coco"  # reported with the score, because ROUGE implementations differ
_BETA = 1.2  # recall counts this many times as much as precision


def rouge_l(samples: Sequence[Tokenized]) -> Measure:
    return pooled([_f_scores(sample) for sample in samples], 100)


def _f_scores(sample: Tokenized) -> np.ndarray:
    """Return each hypothesis's score, which is 0 if it shares no token with any reference."""
    hypotheses, references = sample.comparable, sample.references
    common = cdist(hypotheses, references, scorer=LCSseq.similarity, dtype=np.float64)
    precision = common.max(axis=1, initial=0) / [max(len(each), 1) for each in hypotheses]
    recall = (common / [len(each) for each in references]).max(axis=1, initial=0)
    weight = _BETA**2
    return np.nan_to_num(divide((1 + weight) * precision * recall, recall + weight * precision))
