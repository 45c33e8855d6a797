"""TF-IDF of runs of one to three characters, in whole-array steps.

scikit-learn's vectorizer cuts each run in a Python loop, which is slow on a million comments.
A code point takes 21 bits, so here a run is one integer, and a vocabulary is a sorted array.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

LONGEST = 3
CODE_POINT_BITS = 21


@dataclass(frozen=True)
class Ngrams:
    keys: NDArray[np.int64]  # [features], ascending
    idf: NDArray[np.float32]  # [features]

    @classmethod
    def fit(cls, texts: Sequence[str]) -> "Ngrams":
        keys, counts = _count(texts)
        documents = np.bincount(counts.indices, minlength=len(keys))
        # A longer run that one text alone has is noise, and most runs are of that kind.
        kept = (documents > 1) | (keys < 1 << CODE_POINT_BITS)
        idf = 1 + np.log((1 + len(texts)) / (1 + documents[kept]))
        return cls(keys[kept], idf.astype(np.float32))

    def transform(self, texts: Sequence[str]) -> csr_array:
        """[texts, features], each row of length 1, or 0 where no run is known."""
        keys, counts = _count(texts)
        place = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        runs = counts.tocoo()
        known = (self.keys[place] == keys)[runs.col]
        rows, features = runs.row[known], place[runs.col[known]]
        values = (1 + np.log(runs.data[known])) * self.idf[features]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        cells = rows.astype(np.int32), features.astype(np.int32)
        return csr_array((values, cells), shape=(len(texts), len(self.keys)))


def _count(texts: Sequence[str]) -> tuple[NDArray[np.int64], csr_array]:
    """The different runs, ascending, and how often each text has each: [texts, runs]."""
    texts = [" ".join(normalize("NFC", text).lower().split()) for text in texts]
    joined = "".join(texts).encode("utf-32-le", "surrogatepass")
    # From 1, so that runs of different lengths never share a key.
    points = np.frombuffer(joined, "<u4").astype(np.int64) + 1
    owner = np.repeat(np.arange(len(texts)), [len(text) for text in texts])

    run, runs, rows = points, [points], [owner]
    for extra in range(1, LONGEST):
        run = run[:-1] << CODE_POINT_BITS | points[extra:]
        within_one_text = owner[:-extra] == owner[extra:]
        runs.append(run[within_one_text])
        rows.append(owner[extra:][within_one_text])

    keys, columns = np.unique(np.concatenate(runs), return_inverse=True)
    cells = np.concatenate(rows), columns
    return keys, csr_array((np.ones(len(columns)), cells), shape=(len(texts), len(keys)))
