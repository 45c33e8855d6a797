"""Metrics, one module each, as measures that one bootstrap gives intervals and tests for."""

from kibitz.metrics.bootstrap import Difference, Estimate, compare, estimate
from kibitz.metrics.catalogue import GROUPS, ORDER, MetricInfo, describe, in_order
from kibitz.metrics.f1 import macro_f1
from kibitz.metrics.looping import is_looping
from kibitz.metrics.measure import Measure, average, mean_of, perplexity_of, ratio_of
from kibitz.metrics.ranking import best_rank, ranking_measures
from kibitz.metrics.sample import Sample, read_samples, write_samples
from kibitz.metrics.text import text_measures
from kibitz.metrics.tokens import TOKENIZATION, tokenize
from kibitz.metrics.vectors import WordVectors, fit_vectors, read_vectors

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
