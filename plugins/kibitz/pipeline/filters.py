"""This module holds the filters that every loaded model has."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from kibitz.decoding.blocklist import contains_any
from kibitz.metrics.copies import is_copy, is_echo, plain_words
from kibitz.models.pretrained_lm.transcript import is_piece_of_prompt
from kibitz.moderation import Moderator, speaks_of_self_harm
from kibitz.pipeline.records import COPY_REACH, SELF_HARM, Candidate, Prompt
from kibitz.text.length import is_within

# Comments answer what is recent, so one viewer's words do not silence a whole track.
_RECENT_SECONDS, _RECENT_TEXTS = 15, 20
_ECHOED_LINES = 16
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
        title = prompt.options.title
        for each in candidates:
            # A writer empties a draw of which not one sentence is short enough.
            if most and not (each.text and is_within(each.text, most)):
                yield "too long"
            elif title and plain_words(each.text) == plain_words(title):
                yield "copy of the title"
            else:
                yield "copy of an example" if examples and is_copy(each.text, examples) else None


class Audience:
    """This filter refuses what a general language model is apt to write, and a viewer is not."""

    def __init__(self, posts: bool) -> None:
        self._posts = posts

    def check(self, prompt: Prompt, candidates: Sequence[Candidate]) -> Iterable[str | None]:
        said = prompt.context.texts if self._posts else prompt.context.speech[-_ECHOED_LINES:]
        shown = list(prompt.shown)
        ever = set(map(plain_words, shown))
        for each in candidates:
            if each.retrieved:
                yield None
            elif is_piece_of_prompt(each.text):
                yield "piece of the prompt"
            elif is_echo(each.text, said):
                yield "echo"
            elif plain_words(each.text) in ever or is_copy(each.text, shown[-COPY_REACH:]):
                yield "repeat"
            else:
                yield None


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
