"""This module computes METEOR (Lavie and Agarwal, 2007) with English stems, but no synonyms."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import snowballstemmer

from kibitz.metrics.measure import Measure, pooled
from kibitz.metrics.sample import Tokenized
from kibitz.metrics.tokens import Tokens

_ALPHA, _BETA, _GAMMA = 0.9, 3.0, 0.5


class _Text:
    def __init__(self, tokens: Tokens, stem: Callable[[str], str]) -> None:
        self.length = len(tokens)
        self.stages = (tokens, tuple(map(stem, tokens)))  # exact words match first, then stems
        self.stems = set(self.stages[1])


def meteor(samples: Sequence[Tokenized]) -> Measure:
    """Return METEOR in percent. Each hypothesis is scored against its best reference."""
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
