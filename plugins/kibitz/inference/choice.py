"""Keeping a few of many drawn comments: those that fit, differ, and are not copies."""

from collections import Counter
from collections.abc import Iterable, Sequence

from kibitz.inference.suggestion import Suggestion
from kibitz.metrics import is_looping, tokenize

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
