"""This module defines the inputs and results of generation, and selects a diverse set of them."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from kibitz.corpus.examples import Example
from kibitz.decoding.options import Options
from kibitz.metrics import is_looping, tokenize
from kibitz.metrics.copies import is_copy

# These three weights are in nats a token, the unit of a suggestion's score.
_RELEVANCE_WEIGHT, _SIMILARITY_WEIGHT, _FAULT_PENALTY = 1.0, 4.0, 100.0
_COPY_PENALTY = 5.0  # in the reranker's log-odds: a copy is still better than sheer nonsense
COPY_REACH = 50  # the comments of a context that a suggestion should not copy
_DUPLICATE = 0.8  # from this similarity on, one text counts as a copy of another


@dataclass(frozen=True)
class Prompt:
    """A Prompt holds one moment or post with its options, ready for `Writer.write`."""

    example: Example
    context_texts: Sequence[str]  # the context's comments, or the post
    options: Options
    recent_texts: deque[str] | None = None  # a track's latest; `write` avoids them, and adds more
    ages: Sequence[float] | None = None  # the seconds since each of `context_texts`
    speech_texts: Sequence[str] | None = None  # the lines just said; None if the model reads none
    speech_ages: Sequence[float] | None = None


@dataclass(frozen=True)
class Suggestion:
    """A Suggestion is one comment or reply that a model proposes."""

    text: str
    sentiment: str | None  # the class that the model was asked for
    score: float  # mean log-probability of the tokens, given the latent; or the one that chose it
    generated: bool = True  # false for a retrieved comment, which a person wrote
    attention: tuple[float, ...] | None = None  # on each input token, averaged over the steps

    @property
    def retrieved(self) -> bool:
        return not self.generated


def select_diverse(
    drawn: Sequence[Suggestion],
    sentiments: Sequence[str | None],
    context_texts: Sequence[str],
    recent_texts: Iterable[str] = (),
    reranked: bool = False,
) -> list[Suggestion]:
    """Pick one of `drawn` for each entry of `sentiments`, by maximal marginal relevance.

    `recent_texts` are what a track has shown lately. A suggestion that copies one of those or the
    context, or that loops, is taken only when nothing else is left. If the scores are
    `reranked`, they already hold the relevance, and shortened and padded copies lose too.
    """
    context_texts, recent_texts = (
        context_texts[-COPY_REACH:] if reranked else context_texts,
        [*recent_texts],
    )
    context, recent = list(map(_word_set, context_texts)), list(map(_word_set, recent_texts))
    topic = frozenset().union(*context)
    words = [_word_set(each.text) for each in drawn]
    quality = {}
    for index, (each, own) in enumerate(zip(drawn, words, strict=True)):
        # Retrieval has left out the copies, and a real comment may repeat itself.
        loops = each.generated and is_looping(each.text)
        if reranked:
            copies = each.generated and is_copy(each.text, [*context_texts, *recent_texts])
            quality[index] = each.score - _COPY_PENALTY * copies - _FAULT_PENALTY * loops
        else:
            faults = loops + any(_dice(own, text) >= _DUPLICATE for text in context)
            relevance = len(own & topic) / max(len(own), 1)
            quality[index] = each.score + _RELEVANCE_WEIGHT * relevance - _FAULT_PENALTY * faults
    similarity = [max((_dice(own, text) for text in recent), default=0.0) for own in words]

    kept: list[Suggestion] = []

    def marginal_relevance(index: int) -> float:
        repeat_penalty = 3 * _FAULT_PENALTY * (similarity[index] >= _DUPLICATE)
        if reranked and drawn[index].text not in [each.text for each in kept]:
            repeat_penalty = min(repeat_penalty, _COPY_PENALTY)
        return quality[index] - _SIMILARITY_WEIGHT * similarity[index] - repeat_penalty

    for sentiment in sentiments:
        if left := [index for index in quality if drawn[index].sentiment == sentiment]:
            del quality[best := max(left, key=marginal_relevance)]
            kept.append(drawn[best])
            for index in quality:
                similarity[index] = max(similarity[index], _dice(words[index], words[best]))
    return kept


@lru_cache(4096)  # a track compares the same texts at every moment
def _word_set(text: str) -> frozenset[str]:
    return frozenset(tokenize(text))


def _dice(first: frozenset[str], second: frozenset[str]) -> float:
    """Return Dice's coefficient, a similarity from 0 to 1."""
    return 2 * len(first & second) / max(len(first) + len(second), 1)
