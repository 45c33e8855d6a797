"""This module builds examples from threads. A thread is a post with its comments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from kibitz.corpus.arrays import Ragged, open_array
from kibitz.corpus.examples import Example, split_rows
from kibitz.corpus.profile import read_meta
from kibitz.corpus.splits import SPLITS, TRAIN
from kibitz.corpus.tokens import as_target, open_tokens
from kibitz.text import Vocabulary
from kibitz.text.vocabulary import EOS

TASK = "post_commenting"
COMMENT_TOKENS = 30  # the default of --max-comment-tokens


class Sentences(Protocol):
    """This is a list of sentences, each an array of token ids without EOS."""

    def __getitem__(self, index: int) -> np.ndarray: ...
    def lengths(self) -> np.ndarray: ...


def with_eos(tokens: Sequence[int] | np.ndarray, limit: int) -> np.ndarray:
    """Return the first `limit` tokens, followed by EOS."""
    return np.append(np.asarray(tokens[:limit], np.int64), EOS)


@dataclass(frozen=True)
class Side:
    """A Side is one half of a list of pairs: either the posts or the comments."""

    sentences: Sentences
    rows: np.ndarray  # the row in `sentences` of each pair
    limit: int  # the most tokens to keep

    def sizes(self) -> np.ndarray:
        return np.minimum(self.sentences.lengths()[self.rows], self.limit) + 1

    def __getitem__(self, pair: int) -> np.ndarray:
        return with_eos(self.sentences[self.rows[pair]], self.limit)

    def target(self, pair: int) -> np.ndarray:
        return as_target(self.sentences[self.rows[pair]], self.limit)


class Pairs:
    """This dataset has one example for each pair of a post and a comment."""

    def __init__(
        self,
        context: Side,
        comment: Side,
        labels: np.ndarray | None = None,
        frames: Ragged | None = None,
        images: int = 0,
    ) -> None:
        """`frames` has each post's images, of which an example gets the first `images`."""
        self._context, self._comment, self._labels = context, comment, labels
        self._frames, self._images = frames, images
        self.context_sizes, self.comment_sizes = context.sizes(), comment.sizes()

    def __len__(self) -> int:
        return len(self.context_sizes)

    def __getitem__(self, index: int) -> Example:
        post = int(self._context.rows[index])
        return Example(
            context=self._context[index],
            frames=None if self._frames is None else self._frames[post][: self._images],
            group=post,
            comment=self._comment.target(index),
            sentiment=None if self._labels is None else int(self._labels[index]),
        )

    def reversed(self) -> "Pairs":
        """Return the pairs with the comment as the context, and the post as the target."""
        return Pairs(self._comment, self._context)


def prepared_pairs(
    folder: Path,
    split: str,
    post_tokens: int,
    comment_tokens: int,
    every_comment: bool = True,
    images: int = 0,
    vocabulary: Vocabulary | None = None,
) -> Pairs:
    """Return a pair for each comment of a split, or only for each post's first comment."""
    comments = split_rows(folder, split)
    posts = open_array(folder, "owners")[comments]
    if not every_comment:
        posts, firsts = np.unique(posts, return_index=True)
        comments = comments[firsts]
    elif split == SPLITS[TRAIN]:
        borrowers, borrowed = open_array(folder, "borrowed").reshape(-1, 2).T
        posts, comments = np.append(posts, borrowers), np.append(comments, borrowed)
    has_images = images and (read_meta(folder) or {}).get("frame_dim")
    return Pairs(
        Side(open_tokens(folder, "posts", vocabulary), posts, post_tokens),
        Side(open_tokens(folder, "comments", vocabulary), comments, comment_tokens),
        open_array(folder, "labels")[comments],
        Ragged.open(folder, "frames") if has_images else None,
        images,
    )
