"""This module draws the pictures that a report has data for. It needs the `plot` extra."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.decomposition import TruncatedSVD
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from kibitz.errors import InputError
from kibitz.evaluation.report import Report, ReportRow
from kibitz.metrics import tokenize
from kibitz.plots.charts import plot_confusion, plot_counts, plot_scatter, plot_tradeoff
from kibitz.text.pretrained import load_pretrained
from kibitz.text.tfidf import TextIndex

_TRADEOFF = ("bleu_self@1", "bleu_ref@1")
Embed = Callable[[Sequence[str]], np.ndarray]

_SVD_SIZE = 50
_BATCH_SIZE, _MAX_TOKENS = 64, 64
_MAX_POINTS = 2000  # for all sets together, which t-SNE lays out in seconds
_MIN_DIFFERENT = 5
_PERPLEXITY = 30
_UNIFORM_POINTS = 2000


class Picture(NamedTuple):
    """A Picture is one chart of the page, with its heading and caption."""

    title: str
    caption: str
    svg: bytes


def draw_pictures(report: Report, embedder: str | None) -> list[Picture]:
    rows = [*report.models, *report.baselines]
    confusion = _confusion(rows, report.sentiments)
    return [*filter(None, [_tradeoff(report), _spread(rows, embedder), _counts(rows), confusion])]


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


class Spread(NamedTuple):
    """A Spread says where each set of comments lies in the t-SNE, and how far apart they are."""

    points: list[np.ndarray]  # [comments, 2] for each set
    distances: list[float]  # the mean over each set's pairs
    uniform: float  # the same, for uniform points in the rectangle that holds all sets


def measure_spread(sets: Sequence[Sequence[str]], embed: Embed) -> Spread | None:
    """Lay out sets of comments, as in So-TVAE's Table 5, or return None if too few differ.

    All sets go through one t-SNE, because separate runs would share no scale.
    """
    share = max(2, _MAX_POINTS // len(sets))
    drawn = [random.Random(0).sample(own, min(share, len(own))) for own in sets]
    texts = sorted({text for own in drawn for text in own})
    # t-SNE pushes copies apart, which would make a model that repeats itself look diverse.
    vectors, row_of_text = np.unique(normalize(embed(texts)).round(5), axis=0, return_inverse=True)
    if len(vectors) < _MIN_DIFFERENT:
        return None
    perplexity = min(_PERPLEXITY, (len(vectors) - 1) / 3)
    plane = TSNE(perplexity=perplexity, random_state=0).fit_transform(vectors)
    place = dict(zip(texts, plane[row_of_text.ravel()], strict=True))
    points = [np.array([place[text] for text in own]) for own in drawn]
    uniform = np.random.default_rng(0).uniform(plane.min(0), plane.max(0), (_UNIFORM_POINTS, 2))
    distances = [float(pdist(own).mean()) for own in points]
    return Spread(points, distances, float(pdist(uniform).mean()))


def character_vectors(texts: Sequence[str]) -> np.ndarray:
    index = TextIndex(texts, lambda text: [*text.lower(), *map("".join, pairwise(text.lower()))])
    weights = index.text_vectors[[index.rows[text] for text in texts]]
    if min(weights.shape) <= _SVD_SIZE:
        return weights.toarray()
    return TruncatedSVD(_SVD_SIZE, random_state=0).fit_transform(weights)


@lru_cache(maxsize=1)  # loaded to check it before an evaluation, and used after
def load_encoder(source: str) -> Embed:
    """Return a function that embeds texts as the mean of a Hugging Face encoder's last states."""
    import torch

    tokenizer, model, missing = load_pretrained(source, "AutoModel", "encoder")
    if any("pooler" not in key for key in missing):  # the pooler is not used
        raise InputError(source, "lacks some of its weights; name a trained text encoder")
    if model.config.is_encoder_decoder or tokenizer.pad_token is None:
        raise InputError(source, "is a model that writes text; name an encoder, such as BERT")
    # RoBERTa and similar models reserve two positions.
    positions = getattr(model.config, "max_position_embeddings", 0) - 2
    max_tokens = min(limit for limit in (_MAX_TOKENS, positions) if limit > 0)

    def embed_batch(texts: list[str]) -> np.ndarray:
        tokens = tokenizer(
            texts, padding=True, truncation=True, max_length=max_tokens, return_tensors="pt"
        ).to(model.device)
        with torch.no_grad():
            states = model(**tokens).last_hidden_state  # [texts, tokens, features]
        mask = tokens["attention_mask"].unsqueeze(2)
        return ((states * mask).sum(1) / mask.sum(1).clamp(min=1)).cpu().numpy()

    def embed(texts: Sequence[str]) -> np.ndarray:
        starts = range(0, len(texts), _BATCH_SIZE)
        return np.concatenate([embed_batch(list(texts[at : at + _BATCH_SIZE])) for at in starts])

    return embed
