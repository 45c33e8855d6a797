"""SARN's search variant: generated words as a query into the real training comments."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, Texts
from kibitz.corpus.examples import split_rows
from kibitz.corpus.profile import Profile
from kibitz.decoding.blocklist import holding_any
from kibitz.inference.suggestion import Suggestion
from kibitz.text.tfidf import TfidfIndex, token_counts

_SPARES = 20  # further neighbours, in place of those with a blocked word


class CommentSearch:
    """The different training comments of a prepared folder."""

    def __init__(self, data: Path) -> None:
        self._vocabulary = Profile.read(data).vocabulary
        self._texts = Texts(data, "comments")
        self._rows = list({self._texts[row]: row for row in split_rows(data, "train")}.values())
        counts = token_counts(Ragged.open(data, "comments.tokens"), len(self._vocabulary))
        self._index = TfidfIndex(counts[self._rows])

    def replace(
        self, queries: list[Suggestion], block_words: Collection[str] = ()
    ) -> list[Suggestion]:
        """For each query the nearest comment not yet taken, if any shares a word with it."""
        tokens = [self._vocabulary.encode(query.text) for query in queries]
        ragged = Ragged(np.fromiter(chain(*tokens), np.int32), np.cumsum([0, *map(len, tokens)]))
        counts, blocked = token_counts(ragged, len(self._vocabulary)), holding_any(block_words)
        candidates = self._index.nearest(counts, len(queries) + _SPARES)
        found: dict[int, Suggestion] = {}
        for query, nearest in zip(queries, candidates, strict=True):
            for index in nearest:
                if index not in found and not blocked(text := self._texts[self._rows[index]]):
                    found[index] = replace(query, text=text, sentiment=None, generated=False)
                    break
        return list(found.values())
