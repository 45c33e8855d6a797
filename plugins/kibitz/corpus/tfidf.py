"""Finding the texts most like a query, by the cosine of their tokens' TF-IDF."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from kibitz.corpus.arrays import Ragged
from kibitz.text.vocabulary import UNK

_PRODUCTS_AT_ONCE = 5_000_000


def token_counts(texts: Ragged, vocabulary: int) -> sparse.csr_matrix:
    """[texts, vocabulary]. Unknown words are left out: they are not one word."""
    known = (texts.values != UNK).astype(np.float32)
    counts = sparse.csr_matrix(
        (known, texts.values, texts.offsets), (len(texts), vocabulary), copy=True
    )
    counts.sum_duplicates()
    counts.eliminate_zeros()
    return counts


class TfidfIndex:
    def __init__(self, counts: sparse.csr_matrix, commonest: int | None = None) -> None:
        """Tokens in more than `commonest` texts are not searched by, to bound a query's work."""
        self._weighting = TfidfTransformer().fit(counts)
        postings = self.vectors(counts).T.tocsr()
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
