"""This module embeds comments in 2D with t-SNE, and measures their spread (So-TVAE's Table 5)."""

import random
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kibitz.errors import InputError
from kibitz.text.pretrained import load_pretrained

Embed = Callable[[Sequence[str]], np.ndarray]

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


def measure_spread(sets: Sequence[Sequence[str]], embed: Embed) -> Spread | None:
    """Lay out sets of two comments or more, or return None if too few comments differ.

    All sets go through one t-SNE, because separate runs would share no scale.
    """
    from scipy.spatial.distance import pdist
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import normalize

    share = max(2, _MAX_POINTS // len(sets))
    drawn = [random.Random(0).sample(own, min(share, len(own))) for own in sets]
    texts = sorted({text for own in drawn for text in own})
    # t-SNE pushes copies apart, which would make a model that repeats itself look diverse.
    vectors, vector_of_text = np.unique(
        normalize(embed(texts)).round(5), axis=0, return_inverse=True
    )
    if len(vectors) < _MIN_DIFFERENT:
        return None
    perplexity = min(_PERPLEXITY, (len(vectors) - 1) / 3)
    plane = TSNE(perplexity=perplexity, random_state=0).fit_transform(vectors)
    place = dict(zip(texts, plane[vector_of_text.ravel()], strict=True))
    points = [np.array([place[text] for text in own]) for own in drawn]
    uniform = np.random.default_rng(0).uniform(plane.min(0), plane.max(0), (_UNIFORM_POINTS, 2))
    distances = [float(pdist(own).mean()) for own in points]
    return Spread(points, distances, float(pdist(uniform).mean()))


def character_vectors(texts: Sequence[str]) -> np.ndarray:
    from sklearn.decomposition import TruncatedSVD

    from kibitz.text.tfidf import TextIndex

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
