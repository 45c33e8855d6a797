"""This module is SARN's search variant: a generated reply retrieves a real training comment."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, Texts
from kibitz.corpus.examples import split_rows
from kibitz.corpus.profile import Profile
from kibitz.decoding.blocklist import contains_any
from kibitz.inference.suggestion import Suggestion
from kibitz.text.tfidf import TfidfIndex, token_counts

_EXTRA_NEIGHBOURS = 20  # spare results, in case some hold a blocked word


class CommentSearch:
    """A CommentSearch is a TF-IDF index of the distinct training comments in a prepared folder."""

    def __init__(self, data: Path) -> None:
        self._vocabulary = Profile.read(data).vocabulary
        self._texts = Texts(data, "comments")
        self._rows = list({self._texts[row]: row for row in split_rows(data, "train")}.values())
        counts = token_counts(Ragged.open(data, "comments.tokens"), len(self._vocabulary))
        self._index = TfidfIndex(counts[self._rows])

    def replace(
        self, queries: list[Suggestion], block_words: Collection[str] = ()
    ) -> list[Suggestion]:
        """Replace each query by the nearest comment not yet chosen, if any shares a word."""
        tokens = [self._vocabulary.encode(query.text) for query in queries]
        ragged = Ragged(np.fromiter(chain(*tokens), np.int32), np.cumsum([0, *map(len, tokens)]))
        counts, blocked = token_counts(ragged, len(self._vocabulary)), contains_any(block_words)
        candidates = self._index.nearest(counts, len(queries) + _EXTRA_NEIGHBOURS)
        found: dict[int, Suggestion] = {}
        for query, nearest in zip(queries, candidates, strict=True):
            for index in nearest:
                if index not in found and not blocked(text := self._texts[self._rows[index]]):
                    found[index] = replace(query, text=text, sentiment=None, generated=False)
                    break
        return list(found.values())
