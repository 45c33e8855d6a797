"""This module computes the metrics of image captioning: ROUGE-L, CIDEr-D and METEOR."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise, product

import numpy as np
import snowballstemmer
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist
from scipy.sparse import csr_array

from kibitz.metrics.measure import Measure, divide, pooled, ratio_of
from kibitz.metrics.sample import Tokenized
from kibitz.metrics.tokens import Tokens, ngram_counts

ROUGE_VARIANT = "coco"  # reported with the score, because ROUGE implementations differ
_ROUGE_BETA = 1.2  # recall counts this many times as much as precision
_CIDER_ORDERS = (1, 2, 3, 4)
_SIGMA = 6.0  # the standard deviation of CIDEr's length penalty, in tokens
_PAIRS_PER_CHUNK = 20_000
_ALPHA, _BETA, _GAMMA = 0.9, 3.0, 0.5  # METEOR's weights of recall, and of broken word order


def rouge_l(samples: Sequence[Tokenized]) -> Measure:
    """Return ROUGE-L (Lin, 2004) in percent, as the COCO caption scorer computes it."""
    return pooled([_f_scores(sample) for sample in samples], 100)


def _f_scores(sample: Tokenized) -> np.ndarray:
    """Score each hypothesis. Its best precision and recall may come from different references."""
    hypotheses, references = sample.comparable, sample.references
    common = cdist(hypotheses, references, scorer=LCSseq.similarity, dtype=np.float64)
    precision = common.max(axis=1, initial=0) / [max(len(each), 1) for each in hypotheses]
    recall = (common / [len(each) for each in references]).max(axis=1, initial=0)
    weight = _ROUGE_BETA**2
    return np.nan_to_num(divide((1 + weight) * precision * recall, recall + weight * precision))


def cider(samples: Sequence[Tokenized]) -> Measure:
    """Return CIDEr-D (Vedantam et al., 2015), from 0 to 10, weighted by these references."""
    rows: dict[Tokens, int] = {}
    pairs, sample_references = [], []
    for item, sample in enumerate(samples):
        hypothesis_rows = [rows.setdefault(text, len(rows)) for text in sample.comparable]
        reference_rows = [rows.setdefault(text, len(rows)) for text in sample.references]
        pairs += [(item, *pair) for pair in product(hypothesis_rows, reference_rows)]
        sample_references += [(item, row) for row in reference_rows]
    if not pairs:
        return ratio_of(np.zeros(len(samples)), np.zeros(len(samples)))

    items, hypotheses, references = np.array(pairs).T
    cells = tuple(np.array(sample_references).T)
    has_reference = csr_array((np.ones(len(sample_references)), cells), (len(samples), len(rows)))
    documents = sum(1 for sample in samples if sample.references)
    similarity = np.zeros(len(pairs))
    for n in _CIDER_ORDERS:
        weights = ngram_counts(list(rows), n)
        frequency = ((has_reference @ weights) > 0).sum(axis=0)
        weights.data *= np.log(documents / np.maximum(frequency, 1))[weights.indices]
        similarity += _clipped_cosines(weights, hypotheses, references) / len(_CIDER_ORDERS)

    lengths = np.array([len(text) for text in rows])
    similarity *= np.exp(-((lengths[hypotheses] - lengths[references]) ** 2) / (2 * _SIGMA**2))
    sizes = [max(len(sample.references), 1) for sample in samples]
    per_sample = np.bincount(items, similarity, len(samples)) / sizes
    return ratio_of(per_sample, [len(sample.comparable) for sample in samples], 10)


def _clipped_cosines(
    weights: csr_array, hypotheses: np.ndarray, references: np.ndarray
) -> np.ndarray:
    """Return each pair's cosine. An n-gram counts no more often than the reference has it."""
    products = np.zeros(len(hypotheses))
    for start in range(0, len(hypotheses), _PAIRS_PER_CHUNK):
        chunk = slice(start, start + _PAIRS_PER_CHUNK)
        hypothesis, reference = weights[hypotheses[chunk]], weights[references[chunk]]
        products[chunk] = hypothesis.minimum(reference).multiply(reference).sum(axis=1)
    norms = np.sqrt(weights.multiply(weights).sum(axis=1))
    norms[norms == 0] = 1
    return products / (norms[hypotheses] * norms[references])


class _Text:
    def __init__(self, tokens: Tokens, stem: Callable[[str], str]) -> None:
        self.length = len(tokens)
        self.stages = (tokens, tuple(map(stem, tokens)))  # exact words match first, then stems
        self.stems = set(self.stages[1])


def meteor(samples: Sequence[Tokenized]) -> Measure:
    """Return METEOR (Lavie and Agarwal, 2007) in percent, with English stems but no synonyms."""
    porter = snowballstemmer.stemmer("porter")

    @cache
    def stem(token: str) -> str:
        return porter.stemWord(token) if len(token) > 2 else token  # or "is" would match "i"

    scores = []
    for sample in samples:
        references = [_Text(each, stem) for each in set(sample.references)]
        scores.append([_best_score(_Text(each, stem), references) for each in sample.comparable])
    return pooled(scores, 100)


def _best_score(hypothesis: _Text, references: list[_Text]) -> float:
    best = 0.0
    for reference in references:
        if hypothesis.stems.isdisjoint(reference.stems):
            continue
        # The weighted harmonic mean of precision and recall is the number of matches / size.
        size = _ALPHA * reference.length + (1 - _ALPHA) * hypothesis.length
        at_most = sum(map(reference.stems.__contains__, hypothesis.stages[1]))
        if at_most / size > best:  # aligning is the slow part, and most references cannot win
            links = _align(hypothesis, reference)
            chunks = 1 + sum((i + 1, j + 1) != after for (i, j), after in pairwise(links))
            best = max(best, len(links) / size * (1 - _GAMMA * (chunks / len(links)) ** _BETA))
    return best


def _align(hypothesis: _Text, reference: _Text) -> list[tuple[int, int]]:
    """Return the matched positions, in order. Repeated words pair off from the end, as in NLTK."""
    links: dict[int, int] = {}
    for hypothesis_words, reference_words in zip(hypothesis.stages, reference.stages, strict=True):
        taken = set(links.values())
        free: dict[str, list[int]] = {}
        for position, word in enumerate(reference_words):
            if position not in taken:
                free.setdefault(word, []).append(position)
        for position in reversed(range(len(hypothesis_words))):
            if position not in links and free.get(hypothesis_words[position]):
                links[position] = free[hypothesis_words[position]].pop()
    return sorted(links.items())
