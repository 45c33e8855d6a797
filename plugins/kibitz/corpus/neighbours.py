"""SARN's expansion of the training set: a post borrows comments from the posts most like it."""

from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged
from kibitz.corpus.tfidf import TfidfIndex, token_counts

# Searching by tokens that thousands of posts share would take time as the square of the corpus.
_COMMONEST = 5000


def borrow_comments(
    folder: Path, training_posts: np.ndarray, owners: np.ndarray, vocabulary: int, neighbours: int
) -> np.ndarray:
    """[pairs, 2] of a post and, from each of its nearest posts, the comment most like that post."""
    posts = token_counts(Ragged.open(folder, "posts.tokens"), vocabulary)[training_posts]
    index = TfidfIndex(posts, _COMMONEST)
    post_vectors = index.vectors(posts)
    comments = index.vectors(token_counts(Ragged.open(folder, "comments.tokens"), vocabulary))
    by_post = Ragged(np.argsort(owners, kind="stable"), np.append(0, np.bincount(owners).cumsum()))

    pairs: list[np.ndarray] = [np.empty((0, 2), np.int64)]
    for row, nearest in enumerate(index.nearest(posts, neighbours + 1)):
        offers = [by_post[post] for post in training_posts[nearest[nearest != row][:neighbours]]]
        if offers:
            cosines = comments[np.concatenate(offers)] @ post_vectors[row].toarray()[0]
            by_offer = np.split(cosines, np.cumsum([len(offer) for offer in offers[:-1]]))
            best = [offer[each.argmax()] for offer, each in zip(offers, by_offer, strict=True)]
            pairs.append(np.column_stack([np.full(len(best), training_posts[row]), best]))
    return np.concatenate(pairs)
