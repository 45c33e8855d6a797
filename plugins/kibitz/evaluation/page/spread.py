"""How widely comments spread under t-SNE (So-TVAE, Figure 4 and Table 5)."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kibitz.evaluation.page.embedding import Embed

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
