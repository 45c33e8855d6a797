"""This module keeps a varied set of the best candidates, by maximal marginal relevance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from kibitz.metrics import is_looping, tokenize
from kibitz.metrics.copies import is_copy
from kibitz.pipeline.records import COPY_REACH, Candidate, Prompt

# These three weights are in nats a token, the unit of a draw's score.
_RELEVANCE_WEIGHT, _SIMILARITY_WEIGHT, _FAULT_PENALTY = 1.0, 4.0, 100.0
_COPY_PENALTY = 5.0  # in the reranker's log-odds: a copy is still better than sheer nonsense
_DUPLICATE = 0.8  # from this similarity on, one text counts as a copy of another


@dataclass(frozen=True)
class Selection:
    """A Selection takes a loop, or a copy of what is on the screen, only if little else is left."""

    scores_hold_relevance: bool = False  # as a reranker's and `pmi` do, and a likelihood does not

    def select(self, prompt: Prompt, pool: Sequence[Candidate]) -> list[Candidate]:
        """Pick one candidate for each wanted sentiment, as long as there is one."""
        left = dict(enumerate(self._qualities(prompt, pool)))
        words, shown = [_word_set(each.text) for each in pool], list(map(_word_set, prompt.shown))
        similarity = [max((_dice(own, other) for other in shown), default=0.0) for own in words]
        kept: list[Candidate] = []

        def marginal_relevance(index: int) -> float:
            repeat_penalty = 3 * _FAULT_PENALTY * (similarity[index] >= _DUPLICATE)
            if self.scores_hold_relevance and all(pool[index].text != each.text for each in kept):
                repeat_penalty = min(repeat_penalty, _COPY_PENALTY)
            return left[index] - _SIMILARITY_WEIGHT * similarity[index] - repeat_penalty

        for wanted in prompt.wanted:
            if fitting := [at for at in left if not wanted or pool[at].sentiment in (None, wanted)]:
                del left[best := max(fitting, key=marginal_relevance)]
                kept.append(pool[best])
                for index in left:
                    similarity[index] = max(similarity[index], _dice(words[index], words[best]))
        return kept

    def _qualities(self, prompt: Prompt, pool: Sequence[Candidate]) -> list[float]:
        """Return each score, less its faults. A real comment may repeat itself."""
        scores = [c.score - _FAULT_PENALTY * (c.generated and is_looping(c.text)) for c in pool]
        if self.scores_hold_relevance:
            earlier = [*prompt.context.texts[-COPY_REACH:], *prompt.shown]
            # The index proposes no copies, so only the others need this slow test.
            copies = (each.generated and is_copy(each.text, earlier) for each in pool)
            return [
                score - _COPY_PENALTY * copy for score, copy in zip(scores, copies, strict=True)
            ]
        context = list(map(_word_set, prompt.context.texts))
        topic = frozenset().union(*context)
        return [
            score
            + _RELEVANCE_WEIGHT * len(own & topic) / max(len(own), 1)
            - _FAULT_PENALTY * any(_dice(own, other) >= _DUPLICATE for other in context)
            for score, own in zip(scores, (_word_set(each.text) for each in pool), strict=True)
        ]


@lru_cache(4096)  # a track compares the same texts at every moment
def _word_set(text: str) -> frozenset[str]:
    return frozenset(tokenize(text))


def _dice(first: frozenset[str], second: frozenset[str]) -> float:
    """Return Dice's coefficient, a similarity from 0 to 1."""
    return 2 * len(first & second) / max(len(first) + len(second), 1)
