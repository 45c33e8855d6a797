"""This package computes the metrics. Each is a `Measure`, so one bootstrap serves them all."""

from kibitz.metrics.catalogue import GROUPS, ORDER, MetricInfo, describe, in_order
from kibitz.metrics.embedding import WordVectors, fit_vectors, read_vectors
from kibitz.metrics.measure import (
    Difference,
    Estimate,
    Measure,
    average,
    best_rank,
    compare,
    estimate,
    macro_f1,
    mean_of,
    perplexity_of,
    ranking_measures,
    ratio_of,
)
from kibitz.metrics.sample import Sample, read_samples, write_samples
from kibitz.metrics.text import is_looping, text_measures
from kibitz.metrics.tokens import TOKENIZATION, tokenize

__all__ = [
    "GROUPS",
    "ORDER",
    "TOKENIZATION",
    "Difference",
    "Estimate",
    "Measure",
    "MetricInfo",
    "Sample",
    "WordVectors",
    "average",
    "best_rank",
    "compare",
    "describe",
    "estimate",
    "fit_vectors",
    "in_order",
    "is_looping",
    "macro_f1",
    "mean_of",
    "perplexity_of",
    "ranking_measures",
    "ratio_of",
    "read_samples",
    "read_vectors",
    "text_measures",
    "tokenize",
    "write_samples",
]
