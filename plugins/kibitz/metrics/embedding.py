"""This module computes Embedding Average, Extrema and Greedy (Liu et al., 2016).

It reads their word vectors from a file, or fits them by the SVD of positive PMI.
"""

import codecs
import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from kibitz.errors import InputError
from kibitz.formats.textfile import open_bytes
from kibitz.metrics.measure import Measure, ratio_of
from kibitz.metrics.sample import Tokenized
from kibitz.metrics.tokens import Tokens, tokenize

log = logging.getLogger(__name__)

_KEYS = ("average", "extrema", "greedy")
MAX_WORDS = 400_000  # published files list the commonest words first
_MAX_LINE = 2**20  # bytes
_LAYOUT = "a vectors file is UTF-8 text, with a word and its numbers on each line"

# These settings are for fitting vectors.
MAX_TEXTS = 100_000
_MAX_FITTED_WORDS = 10_000
_WINDOW = 4  # tokens on each side
_SIZE = 100
_SMOOTHING = 0.75  # of the contexts' counts, or rare ones would dominate


class WordVectors:
    """This class looks up the vectors of a text's words, for the embedding metrics.

    A word may be several tokens, because Chinese has vectors by word but tokens by character.
    """

    def __init__(self, name: str, words: Sequence[Tokens], matrix: np.ndarray) -> None:
        self.name, self.matrix = name, matrix  # [words, size]
        self._rows = {word: row for row, word in enumerate(words)}
        self._prefixes = {word[:end] for word in words for end in range(1, len(word))}

    def look_up(self, tokens: Tokens) -> list[int]:
        """Return the rows of `matrix` that hold the vectors of a text's words."""
        return [self._rows[word] for word in self._words(tokens)]

    def coverage(self, texts: Sequence[Tokens]) -> float:
        """Return the share of the tokens that lie in a word with a vector."""
        known = sum(len(word) for text in texts for word in self._words(text))
        return known / max(sum(map(len, texts)), 1)

    def _words(self, tokens: Tokens) -> Iterator[Tokens]:
        """Yield the longest known word, from left to right. Skip tokens that are in none."""
        start = 0
        while start < len(tokens):
            end = start + 1
            while end < len(tokens) and tokens[start:end] in self._prefixes:
                end += 1
            while end > start and tokens[start:end] not in self._rows:
                end -= 1
            if end > start:
                yield tokens[start:end]
            start = max(end, start + 1)


def embedding_measures(samples: Sequence[Tokenized], vectors: WordVectors) -> dict[str, Measure]:
    """Score each hypothesis against its best reference.

    Words without a vector are ignored, and a hypothesis that has only such words scores 0.
    """
    totals = np.zeros((len(samples), len(_KEYS)))
    counts = np.zeros(len(samples))
    for item, sample in enumerate(samples):
        hypotheses = list(filter(None, map(vectors.look_up, sample.hypotheses)))
        references = list(filter(None, map(vectors.look_up, sample.references)))
        counts[item] = len(sample.hypotheses) if references else 0
        if hypotheses and references:
            generated, real = (_Embedded(each, vectors.matrix) for each in (hypotheses, references))
            means, extremes = generated.average @ real.average.T, generated.extrema @ real.extrema.T
            scores = np.stack([means, extremes, _greedy(generated, real)])  # [3, texts, references]
            totals[item] = scores.max(axis=2).clip(-1, 1).sum(axis=1)
    return {key: ratio_of(total, counts, 100) for key, total in zip(_KEYS, totals.T, strict=True)}


class _Embedded:
    """This holds the word and sentence vectors of texts that each have at least one known word."""

    def __init__(self, texts: list[list[int]], matrix: np.ndarray) -> None:
        self.lengths = np.array([len(text) for text in texts])
        self.starts = self.lengths.cumsum() - self.lengths
        words = matrix[[row for text in texts for row in text]]  # [words of all the texts, size]
        highest = np.maximum.reduceat(words, self.starts)
        lowest = np.minimum.reduceat(words, self.starts)
        self.words = _normalize(words)
        self.average = _normalize(np.add.reduceat(words, self.starts))  # [texts, size]
        self.extrema = _normalize(np.where(highest >= -lowest, highest, lowest))


def _greedy(generated: _Embedded, real: _Embedded) -> np.ndarray:
    """Match each word with its nearest in the other text, and average the two directions."""
    scores = []
    for start, length in zip(generated.starts, generated.lengths, strict=True):
        cosines = generated.words[start : start + length] @ real.words.T
        forward = np.maximum.reduceat(cosines, real.starts, axis=1).sum(axis=0) / length
        backward = np.add.reduceat(cosines.max(axis=0), real.starts) / real.lengths
        scores.append((forward + backward) / 2)
    return np.array(scores)


def _normalize(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12)[:, None]


def read_vectors(path: Path | str) -> WordVectors:
    """Read a text file of vectors. Of words that differ only in case or width, keep the first."""
    path = Path(path)
    found: dict[Tokens, np.ndarray] = {}
    digest = hashlib.sha256()
    undecodable = 0
    for count, (word, vector) in enumerate(_read_entries(path)):
        if count == MAX_WORDS:
            log.info("%s: only the first %d words are read", path, MAX_WORDS)
            break
        digest.update(word + vector.tobytes())
        try:
            tokens = tuple(tokenize(word.decode()))
        except UnicodeDecodeError:  # word2vec cuts a long word in the middle of a character
            undecodable += 1
            continue
        # An entry such as "end." would swallow the punctuation after a word.
        if len(tokens) == 1 or (tokens and all(token[0].isalnum() for token in tokens)):
            found.setdefault(tokens, vector)
    if undecodable > len(found) / 10:
        raise InputError(path, f"has words in another encoding; {_LAYOUT}")
    if not found:
        raise InputError(path, f"holds no vectors; {_LAYOUT}")
    name = f"{path.name}@{digest.hexdigest()[:8]}"
    return WordVectors(name, list(found), np.stack(list(found.values())))


def _read_entries(path: Path) -> Iterator[tuple[bytes, np.ndarray]]:
    size = 0
    for line, fields in _split_lines(path):
        if not size:
            if len(fields) == 2 and all(field.isdigit() and len(field) < 12 for field in fields):
                size = int(fields[1])  # a header: the number of words, and their size
                continue
            size = len(fields) - 1
        # A word may be a space, or hold spaces, so the numbers are counted from the right.
        word, numbers = fields[:-size], fields[-size:]
        vector = _as_vector(numbers)
        if not size or vector is None:
            raise InputError(path, f"does not end in finite numbers; {_LAYOUT}", line)
        if len(numbers) < size or (len(word) > 1 and _as_vector(word[1:]) is not None):
            raise InputError(path, f"has {len(fields) - 1} numbers, not {size}", line)
        yield b" ".join(word), vector


def _as_vector(fields: list[bytes]) -> np.ndarray | None:
    try:
        vector = np.array(list(map(float, fields)))
    except ValueError:
        return None
    return vector.astype(np.float32) if (np.abs(vector) < 1e12).all() else None


def _split_lines(path: Path) -> Iterator[tuple[int, list[bytes]]]:
    """Yield each line's number and fields. Published files have gigabytes, so this streams."""
    with open_bytes(path) as file:
        for line, data in enumerate(iter(lambda: file.readline(_MAX_LINE), b""), start=1):
            if len(data) == _MAX_LINE:
                raise InputError(path, f"is longer than 1 MiB; {_LAYOUT}", line)
            if fields := data.removeprefix(codecs.BOM_UTF8).split():
                yield line, fields


def fit_vectors(texts: Iterable[str]) -> WordVectors:
    """Fit a vector for each common token. The order of the texts does not change the result."""
    # Viewers repeat each other, so each text counts once. Their hashes pick a fair sample.
    chosen = sorted(set(texts), key=_digest)[:MAX_TEXTS]
    tokens = [tokenize(text) for text in chosen]
    words = [word for word, _ in Counter(chain(*tokens)).most_common(_MAX_FITTED_WORDS)]
    name = f"ppmi-svd@{_digest(chr(10).join(chosen)).hex()[:8]}"

    ppmi = _positive_pmi(_cooccurrences(tokens, words))
    placed = np.flatnonzero(ppmi.sum(axis=1))
    if not len(placed):
        return WordVectors(name, [], np.zeros((0, 1), dtype=np.float32))

    from sklearn.utils.extmath import randomized_svd  # it takes a second to import

    size = min(_SIZE, len(placed))
    left, singular_values, _ = randomized_svd(ppmi[placed], size, n_iter=4, random_state=0)
    matrix = (left * np.sqrt(singular_values)).astype(np.float32)
    return WordVectors(name, [(words[row],) for row in placed], matrix)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


def _cooccurrences(texts: list[list[str]], words: list[str]) -> csr_array:
    """Count how often two words stand within the window in one text, as [words, words]."""
    rows = {word: row for row, word in enumerate(words)}
    gap = [""] * _WINDOW
    stream = np.array([rows.get(token, -1) for text in texts for token in text + gap], np.int32)
    counts = csr_array((max(len(words), 1),) * 2)
    for distance in range(1, _WINDOW + 1):
        left, right = stream[:-distance], stream[distance:]
        known = (left >= 0) & (right >= 0)
        counts += csr_array((np.ones(known.sum()), (left[known], right[known])), counts.shape)
    return counts + counts.T


def _positive_pmi(counts: csr_array) -> csr_array:
    totals = counts.sum(axis=1)
    contexts = totals**_SMOOTHING
    pairs = counts.tocoo()
    expected = totals[pairs.row] * contexts[pairs.col] / contexts.sum()
    pairs.data = np.maximum(np.log(pairs.data / expected), 0)
    pairs.eliminate_zeros()
    return pairs.tocsr()
