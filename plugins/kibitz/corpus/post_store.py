"""This module stores each post and its images once, and lends it comments from similar posts."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import ArrayWriter, Ragged, RaggedWriter, open_array
from kibitz.corpus.preparation import Preparation
from kibitz.corpus.profile import Profile
from kibitz.corpus.splits import TRAIN
from kibitz.corpus.summary import Summary
from kibitz.corpus.threads import TASK
from kibitz.errors import KibitzError
from kibitz.formats.posts import Reply
from kibitz.text.tfidf import TfidfIndex, token_counts

MAX_NEIGHBOURS = 1000


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


class PostStore:
    """Replies of one given split are to the same post if text and images are the same."""

    def __init__(self, preparation: Preparation, neighbours: int = 0) -> None:
        if not 0 <= neighbours <= MAX_NEIGHBOURS:
            raise KibitzError(f"--neighbours must be from 0 to {MAX_NEIGHBOURS}, not {neighbours}")
        self._preparation, self._neighbours = preparation, neighbours
        self._numbers: dict[tuple[int, bytes, bytes], int] = {}
        self._owners = ArrayWriter(preparation.folder, "owners", np.int64)
        self._frames = RaggedWriter(preparation.folder, "frames", np.float16)
        self._frame_dim = 0

    @property
    def posts(self) -> list[tuple[int, bytes]]:
        """Each post's given split, and the digest of its text."""
        return [(split, text) for split, text, _ in self._numbers]

    def add(
        self,
        replies: Sequence[Reply],
        split: int,
        origin: Path,
        image_keys: Sequence[bytes],
        features: Callable[[int], np.ndarray],
    ) -> None:
        """Each reply's key tells its images apart from others, and is empty if it has none.

        `features` gives [images, features] by a reply's index, and is asked once for each post.
        """
        digests = {post: digest(post.encode()) for post in {reply.post for reply in replies}}
        texts, owners, images, counts = [], [], [], []
        for index, (reply, image_key) in enumerate(zip(replies, image_keys, strict=True)):
            key = (split, digests[reply.post], image_key)
            if key not in self._numbers:
                self._numbers[key] = len(self._numbers)
                texts.append(reply.post)
                if image_key:
                    images.append(features(index))
                    self._frame_dim = images[-1].shape[1]
                counts.append(len(images[-1]) if image_key else 0)
            owners.append(self._numbers[key])
        self._preparation.add_texts("posts", texts)
        self._frames.append(np.concatenate(images) if images else [], counts)
        self._owners.append(owners)
        self._preparation.add_comments(replies, origin)

    def finish(
        self,
        splits: np.ndarray,
        frame_encoder: str | None = None,
        dictionary: Sequence[str] | None = None,
        **choices: str,
    ) -> Summary:
        """`splits` has each post's split."""
        folder = self._preparation.folder
        owners = open_array(folder, "owners")
        summary = self._preparation.finish(
            TASK,
            {"comments": splits[owners], "posts": splits},
            frame_encoder,
            self._frame_dim,
            dictionary,
            neighbours=self._neighbours,
            **choices,
        )
        borrowed = ArrayWriter(folder, "borrowed", np.int64)
        if self._neighbours:
            training, vocabulary = np.flatnonzero(splits == TRAIN), Profile.read(folder).vocabulary
            borrowed.append(
                borrow_comments(folder, training, owners, len(vocabulary), self._neighbours)
            )
            summary.facts["borrowed"] = f"{borrowed.rows:,} more training pairs, from nearby posts"
        summary.add_splits("posts", splits)
        if self._frame_dim:
            counts = np.diff(open_array(folder, "frames.offsets"))
            summary.facts["images"] = (
                f"{counts.sum():,} in {np.count_nonzero(counts):,} posts, "
                + (f"by {frame_encoder}" if frame_encoder else f"{self._frame_dim:,} features each")
            )
        return summary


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
