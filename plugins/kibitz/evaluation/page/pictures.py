"""This module draws the pictures that a report has data for. It needs the `plot` extra."""

from collections.abc import Iterable
from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from kibitz.evaluation.page.embedding import character_vectors, load_encoder, measure_spread
from kibitz.evaluation.report import Report, ReportRow
from kibitz.metrics import tokenize
from kibitz.plots.charts import plot_confusion, plot_counts, plot_scatter, plot_tradeoff

_TRADEOFF = ("bleu_self@1", "bleu_ref@1")


class Picture(NamedTuple):
    """A Picture is one chart of the page, with its heading and caption."""

    title: str
    caption: str
    svg: bytes


def draw_pictures(report: Report, embedder: str | None) -> list[Picture]:
    rows = [*report.models, *report.baselines]
    pictures = [
        _tradeoff(report),
        _spread(rows, embedder),
        _counts(rows),
        _confusion(rows, report.sentiments),
    ]
    return [picture for picture in pictures if picture is not None]


def _tradeoff(report: Report) -> Picture | None:
    models, baselines = (
        [row for row in rows if row.metrics.keys() >= set(_TRADEOFF)]
        for rows in (report.models, report.baselines)
    )
    if not (rows := models + baselines):
        return None
    bleu_self, bleu_ref = ([astuple(row.metrics[key]) for row in rows] for key in _TRADEOFF)
    hollow = [False] * len(models) + [True] * len(baselines)
    return Picture(
        "Quality against diversity",
        "Up and to the left is better, and lines are 95% intervals. Noise is diverse too, so "
        "compare diversity at equal quality." + " Hollow marks are baselines." * bool(baselines),
        plot_tradeoff([row.name for row in rows], np.array(bleu_self), np.array(bleu_ref), hollow),
    )


def _spread(rows: list[ReportRow], embedder: str | None) -> Picture | None:
    written = [
        (row.name, _not_empty(text for sample in row.samples for text in sample.hypotheses))
        for row in rows
    ]
    if not (sets := [(name, texts) for name, texts in written if len(texts) > 1]):
        return None
    cases = next(row.samples for row in rows if row.samples)
    if len(real := _not_empty(text for case in cases for text in case.references)) > 1:
        sets.append(("Real comments", real))
    embed = character_vectors if embedder is None else load_encoder(embedder)
    if (spread := measure_spread([texts for _, texts in sets], embed)) is None:
        return None
    return Picture(
        "Spread of the comments",
        f"One t-SNE of up to {max(map(len, spread.points)):,} non-empty comments a panel, drawn at "
        f"random and embedded by {embedder or 'TF-IDF of their characters'}. A larger dot is a "
        "repeated comment, and grey dots belong to the other panels. Beneath each is the mean "
        f"distance between its comments; uniform points in the same region have "
        f"{spread.uniform:.1f}. Distances compare within this picture only, and a few stock "
        "comments that lie far apart also give a large one.",
        plot_scatter([name for name, _ in sets], *spread),
    )


def _counts(rows: list[ReportRow]) -> Picture | None:
    if not (rows := [row for row in rows if row.samples]):
        return None
    counts = [np.array([len(_not_empty(case.hypotheses)) for case in row.samples]) for row in rows]
    return Picture(
        "Non-empty comments per moment or post",
        "Each bar divides the cases by how many of their comments have any text. A model that "
        "saw little of a sentiment tends to write nothing when asked for it.",
        plot_counts([row.name for row in rows], counts),
    )


def _confusion(rows: list[ReportRow], sentiments: tuple[str, ...]) -> Picture | None:
    if not (rows := [row for row in rows if row.confusion and np.any(row.confusion)]):
        return None
    matrices = [np.array(row.confusion) for row in rows]
    classes = [
        sentiments if len(sentiments) == len(matrix) else [str(n) for n in range(len(matrix))]
        for matrix in matrices
    ]
    return Picture(
        "Sentiment asked for against sentiment given",
        "Percent of the comments asked for in each class. Perfect control fills the diagonal. "
        "The comments are model-labelled, so the labeller's own mistakes show here too.",
        plot_confusion([row.name for row in rows], matrices, classes),
    )


def _not_empty(texts: Iterable[str]) -> list[str]:
    """Return the texts that have a token, which is how the metric Empty decides too."""
    return [text.strip() for text in texts if tokenize(text)]
