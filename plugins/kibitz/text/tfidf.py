"""This module finds the texts that are most like a query, by the cosine of their TF-IDF vectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import normalize

from kibitz.text.vocabulary import UNK

_PRODUCTS_AT_ONCE = 5_000_000  # multiplications in one batch of queries, to bound memory
_MAX_PAIRS = 2**21 - 9  # a prime number of columns, which pairs of tokens share


def token_counts(texts: Any, vocabulary: int, pairs: bool = False) -> sparse.csr_matrix:
    """Count the known tokens of a `Ragged` array of texts, and with `pairs` also their bigrams."""
    columns, known = np.asarray(texts.values, np.int64), texts.values != UNK
    offsets, width = texts.offsets, vocabulary
    if pairs:
        follows = known & np.roll(known, 1)
        follows[offsets[:-1][offsets[:-1] < len(columns)]] = False
        bigrams = vocabulary + (np.roll(columns, 1) * vocabulary + columns) % _MAX_PAIRS
        columns, known = np.stack([columns, bigrams], 1).ravel(), np.stack([known, follows], 1)
        offsets, width = 2 * offsets, vocabulary + min(vocabulary**2, _MAX_PAIRS)
    entries = (known.ravel().astype(np.float32), columns, offsets)
    counts = sparse.csr_matrix(entries, (len(texts), width), copy=True)
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts


@dataclass(frozen=True)
class InvertedIndex:
    """An InvertedIndex lists the texts of each term, in plain arrays that can be stored."""

    idf: np.ndarray  # [terms]
    offsets: np.ndarray  # [terms + 1], where each term's postings start
    texts: np.ndarray  # [postings]
    weights: np.ndarray  # [postings]
    settings: np.ndarray  # the number of texts, and whether counts are sublinear

    @classmethod
    def of(cls, counts: sparse.csr_matrix, sublinear: bool = False) -> "InvertedIndex":
        weighting = TfidfTransformer(sublinear_tf=sublinear).fit(counts)
        vectors = weighting.transform(counts).tocsc()
        settings = np.array([counts.shape[0], sublinear])
        return cls(weighting.idf_, vectors.indptr, vectors.indices, vectors.data, settings)

    def checked(self) -> "InvertedIndex":
        """Raise ValueError if stored arrays point outside themselves, which SciPy would follow."""
        self._postings().check_format(full_check=True)
        return self

    def vectors(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        """Return the unit TF-IDF vectors of any texts' counts."""
        vectors = counts.astype(self.weights.dtype)
        if self.settings[1]:
            vectors.data = 1 + np.log(vectors.data)
        vectors.data *= self.idf[vectors.indices]
        return normalize(vectors)

    def nearest(
        self, counts: sparse.csr_matrix, limit: int, max_df: float = np.inf
    ) -> Iterator[np.ndarray]:
        """For each query, yield up to `limit` texts that share a term with it, nearest first.

        Terms that occur in more than `max_df` texts are ignored, which bounds a query's work.
        """
        queries, postings = self.vectors(counts), self._postings()
        frequencies = self.offsets[queries.indices + 1] - self.offsets[queries.indices]
        queries.data[frequencies > max_df] = 0
        work = np.append(0, np.cumsum(frequencies * (frequencies <= max_df)))[queries.indptr[1:]]
        queries.eliminate_zeros()
        ends = np.flatnonzero(np.diff(work // _PRODUCTS_AT_ONCE)) + 1
        for rows in np.split(np.arange(len(work)), ends):
            cosines = queries[rows] @ postings
            for start, end in zip(cosines.indptr[:-1], cosines.indptr[1:], strict=True):
                texts, values = cosines.indices[start:end], cosines.data[start:end]
                if len(values) > limit:
                    near = values >= np.partition(values, -limit)[-limit]
                    texts, values = texts[near], values[near]
                yield texts[np.lexsort((texts, -values))[:limit]]

    def _postings(self) -> sparse.csr_matrix:
        shape = (len(self.idf), int(self.settings[0]))
        return sparse.csr_matrix((self.weights, self.texts, self.offsets), shape)


class TextIndex:
    """A TextIndex indexes distinct strings by the features that `analyzer` finds in each."""

    def __init__(self, texts: Iterable[str], analyzer: Callable[[str], list[str]]) -> None:
        self.texts = list(dict.fromkeys(texts))
        self.rows = {text: row for row, text in enumerate(self.texts)}
        self._vectorizer = TfidfVectorizer(analyzer=analyzer, sublinear_tf=True)
        self.text_vectors = self._vectorizer.fit_transform(self.texts)

    def cosines(self, query: Sequence[str], texts: Sequence[str] | None = None) -> np.ndarray:
        """Return the cosine of the query's lines, as one text, with `texts` or with every text."""
        vector = self._vectorizer.transform(["\n".join(query)])
        rows = slice(None) if texts is None else [self.rows[text] for text in texts]
        return (self.text_vectors[rows] @ vector.T).toarray()[:, 0]
