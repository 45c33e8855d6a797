"""N-gram counts as sparse matrices."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from scipy.sparse import csr_array

from kibitz.metrics.tokens import Tokens


def ngram_counts(texts: Sequence[Tokens], n: int) -> csr_array:
    """[texts, different n-grams]."""
    column: dict[Tokens, int] = defaultdict(count().__next__)
    columns = [column[text[at : at + n]] for text in texts for at in range(len(text) - n + 1)]
    starts = np.cumsum([0, *(max(len(text) - n + 1, 0) for text in texts)])
    counts = csr_array(
        (np.ones(len(columns)), columns, starts), shape=(len(texts), max(len(column), 1))
    )
    counts.sum_duplicates()
    return counts
