"""This module draws the pictures that a report has data for. It needs the `plot` extra."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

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

Embed = Callable[[Sequence[str]], np.ndarray]

_TRADEOFF = ("bleu_self@1", "bleu_ref@1")
_SVD_SIZE = 50
_BATCH_SIZE, _MAX_TOKENS = 64, 64
_MAX_POINTS = 2000  # for all sets together, which t-SNE lays out in seconds
_MIN_DIFFERENT = 5
_PERPLEXITY = 30
_UNIFORM_POINTS = 2000


class Spread(NamedTuple):
    """A Spread says where each set of comments lies in the t-SNE, and how far apart they are."""

    points: list[np.ndarray]  # [comments, 2] for each set
    distances: list[float]  # the mean over each set's pairs
    uniform: float  # the same, for uniform points in the rectangle that holds all sets


def draw_pictures(report: Report, embedder: str | None) -> dict[str, Any]:
    """Return what `report.html` needs for each picture, or None where there is no data for it."""
    rows = [*report.models, *report.baselines]
    return {
        "tradeoff": _tradeoff(report),
        "spread": _spread(rows, embedder),
        "counts": _counts([row for row in rows if row.samples]),
        "confusion": _confusion(rows, report.sentiments),
    }


def _tradeoff(report: Report) -> tuple[bytes, bool] | None:
    """Return the picture, and whether it has baselines."""
    models, baselines = (
        [row for row in rows if row.metrics.keys() >= set(_TRADEOFF)]
        for rows in (report.models, report.baselines)
    )
    if not (rows := models + baselines):
        return None
    bleu = np.array([[astuple(row.metrics[key]) for row in rows] for key in _TRADEOFF])
    hollow = [False] * len(models) + [True] * len(baselines)
    return plot_tradeoff([row.name for row in rows], bleu[0], bleu[1], hollow), any(hollow)


def _spread(rows: list[ReportRow], embedder: str | None) -> tuple[bytes, Spread, str | None] | None:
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
    spread = measure_spread([texts for _, texts in sets], embed)
    return spread and (plot_scatter([name for name, _ in sets], *spread), spread, embedder)


def _counts(rows: list[ReportRow]) -> bytes | None:
    counts = [np.array([len(_not_empty(case.hypotheses)) for case in row.samples]) for row in rows]
    return plot_counts([row.name for row in rows], counts) if rows else None


def _confusion(rows: list[ReportRow], sentiments: tuple[str, ...]) -> bytes | None:
    rows = [row for row in rows if row.confusion and np.any(row.confusion)]
    matrices = [np.array(row.confusion) for row in rows]
    sizes = map(len, matrices)
    classes = [sentiments if n == len(sentiments) else list(map(str, range(n))) for n in sizes]
    return plot_confusion([row.name for row in rows], matrices, classes) if rows else None


def _not_empty(texts: Iterable[str]) -> list[str]:
    """Return the texts that have a token, which is how the metric Empty decides too."""
    return [text.strip() for text in texts if tokenize(text)]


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
