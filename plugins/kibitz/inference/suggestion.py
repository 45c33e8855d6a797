"""This module defines what a model is asked and answers, and chooses a varied set of answers."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from kibitz.corpus.examples import Example
from kibitz.decoding.generator import MAX_LATENTS, MIXED, PLAIN_BEAM, STEERING
from kibitz.errors import KibitzError
from kibitz.metrics import is_looping, tokenize
from kibitz.options import check_ranges, option


@dataclass(frozen=True)
class Options:
    """The keyword arguments of every method that writes."""

    n: int = option(1, "comments for each input, and for each class under `all`", 1, MAX_LATENTS)
    sentiment: str | int = option(MIXED, "a class, or predicted, mixed or all")
    seed: int | None = option(None, "makes the result repeatable")
    oversample: int = option(4, "draw so many times n, and keep the best set; 1 keeps all", 1, 20)
    latent_temperature: float = option(1.0, "0 always takes the prior's mean", 0, 100)
    steering: float = option(STEERING, "how hard sotvae_plus steers to the sentiment", 0, 20)
    hold_latent: str | None = option(None, "SARN's level to keep fixed: discourse or word")
    beam: int | None = option(None, "1 under each latent, and 10 for a model with none", 1, 100)
    top_p: float | None = option(None, "sample each word from this nucleus", 0.001, 1)
    no_repeat_ngram: int = option(2, "no run of so many tokens comes twice; 0 allows any", 0)
    block_words: Collection[str] = option((), "words and phrases to keep out")

    def __post_init__(self) -> None:
        check_ranges(self)
        if isinstance(self.block_words, str):
            raise KibitzError("block_words is a list of words, not one string")
        object.__setattr__(self, "block_words", tuple(self.block_words))  # hashable

    def plain_beam(self) -> int:
        """Without latents, the draws are the best of one beam, or samples."""
        return max(self.n * self.oversample, self.beam or (1 if self.top_p else PLAIN_BEAM))


@dataclass(frozen=True)
class Prompt:
    """One moment or post, ready for `write`."""

    example: Example
    heard: Sequence[str]  # the context's comments, or the post
    options: Options
    said: deque[str] | None = None  # a track's latest comments; `write` avoids them, and adds more


@dataclass(frozen=True)
class Suggestion:
    text: str
    sentiment: str | None  # the class that the model was asked for
    score: float  # mean log-probability of the tokens, given the latent
    generated: bool = True
    attention: tuple[float, ...] | None = None  # on each input token, averaged over the steps


# Each is in nats a token, the unit of a suggestion's score.
_TOPICAL, _ALIKE, _RULED_OUT = 1.0, 4.0, 100.0
_COPY = 0.8  # from this likeness on, one text repeats another

Words = frozenset[str]


def choose(
    drawn: Sequence[Suggestion],
    wanted: Sequence[str | None],
    heard: Iterable[str],
    said: Iterable[str] = (),
) -> list[Suggestion]:
    """One of `drawn` for each sentiment in `wanted`, by maximal marginal relevance.

    `heard` is the context, and `said` what a track has shown lately. A copy of either, or a loop,
    is taken only when nothing else is left.
    """
    context, earlier = list(map(_words, heard)), list(map(_words, said))
    topic = Counter(word for text in context for word in text)
    words = [_words(each.text) for each in drawn]
    merits = {}
    for index, (each, own) in enumerate(zip(drawn, words, strict=True)):
        topical = sum(word in topic for word in own) / max(len(own), 1)
        faults = is_looping(each.text) + any(_likeness(own, text) >= _COPY for text in context)
        merits[index] = each.score + _TOPICAL * topical - _RULED_OUT * faults
    nearest = [max((_likeness(own, text) for text in earlier), default=0.0) for own in words]

    def worth(index: int) -> float:
        return merits[index] - _ALIKE * nearest[index] - 3 * _RULED_OUT * (nearest[index] >= _COPY)

    kept = []
    for sentiment in wanted:
        if left := [index for index in merits if drawn[index].sentiment == sentiment]:
            del merits[best := max(left, key=worth)]
            kept.append(drawn[best])
            for index in merits:
                nearest[index] = max(nearest[index], _likeness(words[index], words[best]))
    return kept


def _words(text: str) -> Words:
    return frozenset(tokenize(text))


def _likeness(first: Words, second: Words) -> float:
    """Dice's coefficient."""
    return 2 * len(first & second) / max(len(first) + len(second), 1)
