"""The TF-IDF cosine of texts, on 1 and 2 characters, or words where a script has spaces."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from kibitz.metrics import tokenize


class Overlap:
    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = list(dict.fromkeys(texts))
        self._rows = {text: row for row, text in enumerate(self.texts)}
        self._counter = CountVectorizer(analyzer=_grams)
        self._weighting = TfidfTransformer(sublinear_tf=True)
        self._vectors = self._weighting.fit_transform(self._counter.fit_transform(self.texts))

    def cosines(self, query: Sequence[str], texts: Sequence[str] | None = None) -> np.ndarray:
        """Of the texts of `query` taken as one, with some of `self.texts` or with all."""
        vector = self._weighting.transform(self._counter.transform(["\n".join(query)]))
        rows = slice(None) if texts is None else [self._rows[text] for text in texts]
        return (self._vectors[rows] @ vector.T).toarray()[:, 0]


def _grams(text: str) -> list[str]:
    lines = [tokenize(line) or [""] for line in text.split("\n")]
    return [gram for tokens in lines for gram in (*tokens, *map(" ".join, pairwise(tokens)))]
