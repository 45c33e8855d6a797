"""This module lays comments out on a plane, and measures their spread (So-TVAE's Table 5)."""

import random
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kibitz.errors import InputError
from kibitz.text.pretrained import load_pretrained

Embed = Callable[[Sequence[str]], np.ndarray]

_FEATURES = 50
_BATCH, _MOST_TOKENS = 64, 64


def character_vectors(texts: Sequence[str]) -> np.ndarray:
    from sklearn.decomposition import TruncatedSVD

    from kibitz.text.tfidf import TextIndex

    index = TextIndex(texts, lambda text: [*text.lower(), *map("".join, pairwise(text.lower()))])
    weights = index.text_vectors[[index.rows[text] for text in texts]]
    if min(weights.shape) <= _FEATURES:
        return weights.toarray()
    return TruncatedSVD(_FEATURES, random_state=0).fit_transform(weights)


@lru_cache(maxsize=1)  # loaded to check it before an evaluation, and used after
def load_encoder(source: str) -> Embed:
    """The mean of a Hugging Face encoder's last states."""
    import torch

    tokenizer, model, missing = load_pretrained(source, "AutoModel", "encoder")
    if any("pooler" not in key for key in missing):  # the pooler is not used
        raise InputError(source, "lacks some of its weights; name a trained text encoder")
    if model.config.is_encoder_decoder or tokenizer.pad_token is None:
        raise InputError(source, "is a model that writes text; name an encoder, such as BERT")
    # RoBERTa and its kin keep two positions for themselves.
    positions = getattr(model.config, "max_position_embeddings", 0) - 2
    most_tokens = min(limit for limit in (_MOST_TOKENS, positions) if limit > 0)

    def embed_batch(texts: list[str]) -> np.ndarray:
        tokens = tokenizer(
            texts, padding=True, truncation=True, max_length=most_tokens, return_tensors="pt"
        ).to(model.device)
        with torch.no_grad():
            states = model(**tokens).last_hidden_state  # [texts, tokens, features]
        mask = tokens["attention_mask"].unsqueeze(2)
        return ((states * mask).sum(1) / mask.sum(1).clamp(min=1)).cpu().numpy()

    def embed(texts: Sequence[str]) -> np.ndarray:
        starts = range(0, len(texts), _BATCH)
        return np.concatenate([embed_batch(list(texts[at : at + _BATCH])) for at in starts])

    return embed


MOST_POINTS = 2000  # for all sets together, which t-SNE lays out in seconds

_FEWEST_DIFFERENT = 5
_PERPLEXITY = 30
_UNIFORM_POINTS = 2000


class Spread(NamedTuple):
    points: list[np.ndarray]  # [comments, 2] for each set
    distances: list[float]  # the mean over each set's pairs
    uniform: float  # the same, for uniform points in the rectangle that holds all sets


def measure_spread(sets: Sequence[Sequence[str]], embed: Embed) -> Spread | None:
    """Lay out all sets, of two comments or more, at once: separate runs share no scale.

    None if too few comments differ.
    """
    from scipy.spatial.distance import pdist
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import normalize

    share = max(2, MOST_POINTS // len(sets))
    drawn = [random.Random(0).sample(own, min(share, len(own))) for own in sets]
    texts = sorted({text for own in drawn for text in own})
    # t-SNE pushes copies apart, which would make a model that repeats itself look diverse.
    vectors, vector_of_text = np.unique(
        normalize(embed(texts)).round(5), axis=0, return_inverse=True
    )
    if len(vectors) < _FEWEST_DIFFERENT:
        return None
    perplexity = min(_PERPLEXITY, (len(vectors) - 1) / 3)
    plane = TSNE(perplexity=perplexity, random_state=0).fit_transform(vectors)
    place = dict(zip(texts, plane[vector_of_text.ravel()], strict=True))
    points = [np.array([place[text] for text in own]) for own in drawn]
    uniform = np.random.default_rng(0).uniform(plane.min(0), plane.max(0), (_UNIFORM_POINTS, 2))
    distances = [float(pdist(own).mean()) for own in points]
    return Spread(points, distances, float(pdist(uniform).mean()))
