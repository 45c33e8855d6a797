"""This module finds the texts that are most like a query, by the cosine of their TF-IDF vectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from kibitz.text.vocabulary import UNK

_PRODUCTS_AT_ONCE = 5_000_000  # multiplications in one batch of queries, to bound memory


def token_counts(texts: Any, vocabulary: int) -> sparse.csr_matrix:
    """Count the known tokens of a `Ragged` array of texts, as [texts, vocabulary]."""
    known = (texts.values != UNK).astype(np.float32)
    counts = sparse.csr_matrix(
        (known, texts.values, texts.offsets), (len(texts), vocabulary), copy=True
    )
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts


class TfidfIndex:
    """A TfidfIndex holds a vector for each row of `counts`, and finds the nearest to a query."""

    def __init__(self, counts: sparse.csr_matrix, sublinear: bool = False) -> None:
        self._weighting = TfidfTransformer(sublinear_tf=sublinear).fit(counts)
        self.text_vectors = self.vectors(counts)  # [texts, tokens]

    def vectors(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        return self._weighting.transform(counts)

    def nearest(
        self, counts: sparse.csr_matrix, limit: int, max_df: float = np.inf
    ) -> Iterator[np.ndarray]:
        """For each query, yield up to `limit` texts that share a token with it, nearest first.

        Tokens that occur in more than `max_df` texts are ignored, which bounds a query's work.
        """
        # Stored by column, the vectors are the inverted index. Only the first call converts them.
        self.text_vectors = self.text_vectors.tocsc()
        postings, queries = self.text_vectors.T, self.vectors(counts)
        document_frequency = postings.getnnz(axis=1)
        queries.data[document_frequency[queries.indices] > max_df] = 0
        queries.eliminate_zeros()
        work = np.cumsum(queries.sign() @ document_frequency) // _PRODUCTS_AT_ONCE
        for rows in np.split(np.arange(len(work)), np.flatnonzero(np.diff(work)) + 1):
            cosines = queries[rows] @ postings
            for start, end in zip(cosines.indptr[:-1], cosines.indptr[1:], strict=True):
                texts, values = cosines.indices[start:end], cosines.data[start:end]
                if len(values) > limit:
                    near = values >= np.partition(values, -limit)[-limit]
                    texts, values = texts[near], values[near]
                yield texts[np.lexsort((texts, -values))[:limit]]


class TextIndex(TfidfIndex):
    """A TextIndex indexes distinct strings by the features that `analyzer` finds in each."""

    def __init__(self, texts: Iterable[str], analyzer: Callable[[str], list[str]]) -> None:
        self.texts = list(dict.fromkeys(texts))
        self.rows = {text: row for row, text in enumerate(self.texts)}
        self._counter = CountVectorizer(analyzer=analyzer)
        super().__init__(self._counter.fit_transform(self.texts), sublinear=True)

    def cosines(self, query: Sequence[str], texts: Sequence[str] | None = None) -> np.ndarray:
        """Return the cosine of the query's lines, as one text, with `texts` or with every text."""
        vector = self.vectors(self._counter.transform(["\n".join(query)]))
        rows = slice(None) if texts is None else [self.rows[text] for text in texts]
        return (self.text_vectors[rows] @ vector.T).toarray()[:, 0]
