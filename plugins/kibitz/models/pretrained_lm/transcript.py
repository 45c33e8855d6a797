"""This module writes a moment or a post as the start of a transcript, for a backbone to go on with.

    Title: An omelette                  what the user says that the video is
    Video: Now we add the eggs.         a line of speech
    Chat: so many eggs                  a viewer's comment
    (6 s)                               a pause
    Chat (happy):                       the marker of the comment to write, with its sentiment

On posts, the speakers are A and B. A line break ends a comment.
"""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from kibitz.core import Batch, Dimensions
from kibitz.core.batch import UNKNOWN_AGE

TITLE, EXAMPLE = "title", "example"  # the kinds of line in an example's `preface`
# An untrained backbone learns a viewer's voice from this. It names no subject to take up.
UNTRAINED_OPENING = """\
Viewers react to a video in its live chat.
Video: Okay, I think that actually worked.
Chat (happy): you made that look easy
Video: Wait, hang on, where did it go?
Chat (calm): did you check behind you?
Video: I'll just skip this step, it's probably fine.
Chat (upset): he's going to regret that
Chat (happy): famous last words lol
"""
_VIDEO_OPENING = """\
Viewers react to a video in its live chat.
Video: I have never climbed anything this high.
Chat: don't look down!
Video: And here is our dinner: cold beans.
Chat: all that climbing for beans lol

"""
_POST_OPENING = "A conversation between two people.\n"
_MOODS = {3: ("upset", "calm", "happy"), 5: ("furious", "upset", "calm", "happy", "delighted")}
_LONGEST_PAUSE = 99  # seconds
_FEWEST_TO_TRIM = 8  # lines
_MARKUP = re.compile(
    r"\(\d+ s\b|\b(?:Chat|Video|Title|[AB])(?: \(.*\))?:|\((?:furious|upset|calm|happy|delighted)\b"
)
_OPENINGS = UNTRAINED_OPENING + _VIDEO_OPENING + _POST_OPENING
_MADE_UP = re.findall(r"(?m)^(?:.*: )?(.+)$", _OPENINGS.lower())


def is_piece_of_prompt(text: str) -> bool:
    """Tell whether a text holds a transcript's markup, or copies a line of an opening."""
    return bool(_MARKUP.search(text) or get_close_matches(text.lower(), _MADE_UP, cutoff=0.8))


def mood_names(classes: int) -> Sequence[str]:
    return _MOODS.get(classes) or [f"mood {n} of {classes - 1}" for n in range(classes)]


class _Line(NamedTuple):
    age: int
    is_speech: bool
    tokens: list[int]


class Transcript:
    """A Transcript turns Kibitz's token ids into the backbone's, and adds the speakers' names."""

    def __init__(
        self,
        tokenizer: Any,
        dimensions: Dimensions,
        opening: str | None = "",
        shortest_pause: int = 3,
    ) -> None:
        """An empty `opening` stands for the usual one, and None for none at all."""

        def encode(text: str, after: str = "\n") -> list[int]:
            """Some tokenizers put a space before a text, but none before a later line."""
            before, both = tokenizer([after, after + text], add_special_tokens=False).input_ids
            return both[len(before) :]

        self._dimensions, self._shortest_pause = dimensions, shortest_pause or np.inf
        # Kibitz's special tokens come first in its vocabulary, and then the backbone's own.
        self.first_word = dimensions.vocabulary - max(tokenizer.get_vocab().values()) - 1
        self.line_break = encode("a\n")[-1]
        # Some tokenizers, such as Qwen2's, join a closing mark and the line break into one token.
        ids, ending = tokenizer.get_vocab(), tokenizer.convert_ids_to_tokens(self.line_break)
        self.with_break = {
            ids[token]: ids[token + ending] for token in ids if token + ending in ids
        }
        self.with_break.pop(self.line_break, None)
        start = [t for t in tokenizer.encode("a")[:1] if t == tokenizer.bos_token_id]
        usual = _POST_OPENING if dimensions.posts else _VIDEO_OPENING
        text = f"{opening}\n" if opening else usual
        self._opening = [] if opening is None else start + encode(text, after="")
        writer = "B" if dimensions.posts else "Chat"
        self._names = [encode("A:" if dimensions.posts else "Chat:"), encode("Video:")]
        moods = mood_names(dimensions.sentiments)
        self._markers = [encode(f"{writer} ({mood}):") for mood in moods] + [encode(f"{writer}:")]
        self._kinds = {TITLE: encode("Title:"), EXAMPLE: self._markers[-1]}
        self._pauses = [encode(f"({seconds} s)\n") for seconds in range(_LONGEST_PAUSE + 1)]

    def words(self, tokens: Sequence[int] | np.ndarray) -> list[int]:
        """Return the backbone's ids for a comment's tokens. The end token is a line break."""
        first = self.first_word
        return [token - first if token >= first else self.line_break for token in map(int, tokens)]

    def line(self, tokens: Sequence[int] | np.ndarray) -> list[int]:
        """This is `words` for a whole comment, which ends as the backbone's tokenizer ends it."""
        words = self.words(tokens)
        if len(words) > 1 and words[-1] == self.line_break and words[-2] in self.with_break:
            return [*words[:-2], self.with_break[words[-2]]]
        return words

    def marker(self, sentiment: int | None) -> list[int]:
        return self._markers[-1 if sentiment is None else sentiment]

    def contexts(self, batch: Batch) -> list[list[int]]:
        """Return each row's transcript up to its marker."""
        ages, is_speech = (t.cpu().numpy() for t in (batch.context_ages(), batch.speech_mask()))
        tokens, prefaces = batch.tokens_on_host()[0], batch.prefaces or [()] * len(ages)
        return list(map(self.context, tokens, ages, is_speech, prefaces))

    def context(
        self,
        tokens: np.ndarray,
        ages: np.ndarray,
        is_speech: np.ndarray,
        preface: Sequence[tuple[str, Sequence[int]]] = (),
    ) -> list[int]:
        """Return the transcript up to the marker, from one padded row of a batch."""
        sizes = self._dimensions
        ends = np.flatnonzero((tokens == sizes.separator) | (tokens == sizes.eos)).tolist()
        lines = [
            _Line(int(ages[end]), bool(is_speech[end]), self.line(tokens[start + 1 : end + 1]))
            for start, end in pairwise([-1, *ends])
            if end > start + 1
        ]
        spoken, written = ([each for each in lines if each.is_speech == k] for k in (True, False))
        lines = sorted(_trimmed(spoken) + _trimmed(written), key=lambda line: -line.age)
        text = [*self._opening]
        for kind, words in preface:
            text += self._kinds[kind] + self.line([*words, sizes.eos])
        for line, next_age in zip(lines, [*(each.age for each in lines[1:]), 0], strict=False):
            text += self._names[line.is_speech] + line.tokens
            if line.age != UNKNOWN_AGE and (pause := line.age - next_age) >= self._shortest_pause:
                text += self._pauses[min(pause, _LONGEST_PAUSE)]
        return text


def _trimmed(lines: list[_Line]) -> list[_Line]:
    """Start at the line with the smallest hash in the older half.

    A window that slid line by line would change every position at each moment. This start stays
    for many moments, so they share a prefix, which is read once in training and in a live track.
    """
    if len(lines) < _FEWEST_TO_TRIM:
        return lines
    hashes = [crc32(repr(line.tokens).encode()) for line in lines[: len(lines) // 2]]
    return lines[hashes.index(min(hashes)) :]
