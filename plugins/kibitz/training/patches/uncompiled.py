"""These patches replace the two compiled parts of fairseq that training and generation need.

They apply even where fairseq is compiled, so that every install makes the same batches. The fork
`fairseq-fixed` would also drop a split's last few examples without a word.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import wraps
from itertools import dropwhile
from typing import Any

import numpy as np
from fairseq.data import data_utils
from fairseq.scoring import bleu
from torch import Tensor

from kibitz.errors import KibitzError

_ORDERS = (1, 2, 3, 4)


def apply() -> None:
    compiled = data_utils.batch_by_size

    @wraps(compiled)
    def batch_by_size(
        indices: Iterable[int],
        num_tokens_fn: Callable[[int], int],
        num_tokens_vec: Any = None,
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        required_batch_size_multiple: int = 1,
        fixed_shapes: Any = None,
    ) -> Any:
        if fixed_shapes is not None:  # only a TPU asks for these
            return compiled(indices, num_tokens_fn, fixed_shapes=fixed_shapes)
        order = indices if isinstance(indices, np.ndarray) else np.fromiter(indices, np.int64)
        sizes = list(map(num_tokens_fn, order)) if num_tokens_vec is None else num_tokens_vec
        tokens, examples = (max(int(limit or 0), 0) for limit in (max_tokens, max_sentences))
        return batches(order, np.asarray(sizes), tokens, examples, required_batch_size_multiple)

    data_utils.batch_by_size = batch_by_size
    bleu.Scorer = BleuScorer


def batches(
    order: np.ndarray, sizes: np.ndarray, max_tokens: int, max_examples: int, multiple: int
) -> list[np.ndarray]:
    """Cut `order` into batches that are each as long as the limits allow. A limit of 0 is none.

    Padding counts as tokens. A batch's length is a multiple of `multiple`, or less than it.
    """
    if max_tokens and len(sizes) and sizes.max() > max_tokens:
        raise KibitzError(f"--max-tokens must be at least {sizes.max()}, the longest example")
    found, start = [], 0
    while start < len(order):
        length = min(max_examples or len(order), len(order) - start)
        if max_tokens:
            length = min(length, max_tokens // sizes[start]) if sizes[start] else length
            widths = np.maximum.accumulate(sizes[start : start + length])
            length = np.count_nonzero(widths * np.arange(1, length + 1) <= max_tokens)
        if length > multiple:
            length -= length % multiple
        found.append(order[start : start + length])
        start += length
    return found


class BleuScorer(bleu.Scorer):
    """This is fairseq's scorer of token ids, with the n-grams counted in Python."""

    def __init__(self, cfg: Any) -> None:
        self.pad, self.eos, self.unk = cfg.pad, cfg.eos, cfg.unk
        self.reset()

    def reset(self, one_init: bool = False) -> None:
        """With `one_init`, each order but the first starts with one match, as smoothing."""
        self.stat = bleu.BleuStat()
        for order in _ORDERS[1:]:
            self._count(order, int(one_init), int(one_init))

    def add(self, ref: Tensor, pred: Tensor) -> None:
        # An unknown word of the reference matches nothing.
        reference = [-1 if token == self.unk else token for token in self._words(ref)]
        written = self._words(pred)
        self.stat.reflen += len(reference)
        self.stat.predlen += len(written)
        for order in _ORDERS:
            ngrams = _ngrams(written, order)
            self._count(order, (ngrams & _ngrams(reference, order)).total(), ngrams.total())

    def _count(self, order: int, matches: int, ngrams: int) -> None:
        for field, more in ((f"match{order}", matches), (f"count{order}", ngrams)):
            setattr(self.stat, field, getattr(self.stat, field) + more)

    def _words(self, tokens: Tensor) -> list[int]:
        """Strip the padding and the end token. As in fairseq, an empty text keeps one token."""
        words = list(dropwhile(self.pad.__eq__, tokens.flatten().tolist()))
        while len(words) > 1 and words[-1] in (self.pad, self.eos):
            words.pop()
        return words


def _ngrams(tokens: list[int], order: int) -> Counter[tuple[int, ...]]:
    return Counter(tuple(tokens[at : at + order]) for at in range(len(tokens) - order + 1))
