"""This module holds the filters that every loaded model has."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from kibitz.decoding.blocklist import contains_any
from kibitz.metrics.copies import is_copy
from kibitz.moderation import Moderator, speaks_of_self_harm
from kibitz.pipeline.records import SELF_HARM, Candidate, Prompt
from kibitz.text.length import is_within

# Comments answer what is recent, so one viewer's words do not silence a whole track.
_RECENT_SECONDS, _RECENT_TEXTS = 15, 20
_speaks_of_self_harm = lru_cache(1024)(speaks_of_self_harm)  # moments share most of their texts


class SelfHarm:
    """This filter refuses every candidate if the context speaks of self-harm."""

    def check(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[str | None]:
        sources = (prompt.context.just_written, prompt.context.just_said)
        recent = (text for source in sources for text in source(_RECENT_SECONDS)[-_RECENT_TEXTS:])
        return [SELF_HARM if any(map(_speaks_of_self_harm, recent)) else None] * len(candidates)


class Direction:
    """This filter refuses what is longer than `max_words`, or copies an example or the title."""

    def check(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[str | None]:
        most, examples = prompt.options.max_words, prompt.options.examples
        title = _letters(prompt.options.title or "")
        for each in candidates:
            # A writer empties a draw of which not one sentence is short enough.
            if most and not (each.text and is_within(each.text, most)):
                yield "too long"
            elif title and _letters(each.text) == title:
                yield "copy of the title"
            else:
                yield "copy of an example" if examples and is_copy(each.text, examples) else None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


class BlockedWords:
    """This filter refuses a candidate that holds one of the options' `block_words`."""

    def check(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[str | None]:
        is_blocked = contains_any(prompt.options.block_words)
        return ["blocked word" if is_blocked(each.text) else None for each in candidates]


class Moderation:
    """This filter refuses what is offensive or personal, unless the options `allow` that."""

    def check(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[str | None]:
        verdicts = Moderator(prompt.options.allow).check([each.text for each in candidates])
        return [None if each.allowed else min(each.categories) for each in verdicts]
