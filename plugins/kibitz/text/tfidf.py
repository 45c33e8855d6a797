"""This module finds the texts that are most like a query, by the cosine of their TF-IDF vectors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from kibitz.text.vocabulary import UNK

_PRODUCTS_AT_ONCE = 5_000_000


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
    def __init__(
        self, counts: sparse.csr_matrix, commonest: int | None = None, sublinear: bool = False
    ) -> None:
        """Tokens in more than `commonest` texts are not searched by, to bound a query's work."""
        self._weighting = TfidfTransformer(sublinear_tf=sublinear).fit(counts)
        self.text_vectors = self.vectors(counts)
        postings = self.text_vectors.T.tocsr()
        searched = postings.getnnz(axis=1) <= (commonest or np.inf)
        self._postings = sparse.diags(searched.astype(np.float32)) @ postings
        self._postings.eliminate_zeros()

    def vectors(self, counts: sparse.csr_matrix) -> sparse.csr_matrix:
        return self._weighting.transform(counts)

    def nearest(self, counts: sparse.csr_matrix, limit: int) -> Iterator[np.ndarray]:
        """For each query, up to `limit` of the texts that share a token with it, nearest first."""
        queries = self.vectors(counts)
        work = np.cumsum(queries.sign() @ self._postings.getnnz(axis=1)) // _PRODUCTS_AT_ONCE
        for rows in np.split(np.arange(len(work)), np.flatnonzero(np.diff(work)) + 1):
            cosines = queries[rows] @ self._postings
            for start, end in zip(cosines.indptr[:-1], cosines.indptr[1:], strict=True):
                texts, values = cosines.indices[start:end], cosines.data[start:end]
                if len(values) > limit:
                    near = values >= np.partition(values, -limit)[-limit]
                    texts, values = texts[near], values[near]
                yield texts[np.lexsort((texts, -values))[:limit]]


class TextIndex(TfidfIndex):
    """This indexes different strings, by the features that `analyzer` finds in each."""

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
