"""This module writes a moment or a post as the start of a transcript, for a backbone to go on with.

    Video: Now we add the eggs.         a line of speech
    Chat: so many eggs                  a viewer's comment
    (6 s)                               a pause
    Chat (happy):                       the marker of the comment to write, with its sentiment

On posts, the speakers are A and B. A line break ends a comment.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from kibitz.core import Dimensions
from kibitz.core.batch import UNKNOWN_AGE

# An untrained backbone learns the form from these made-up openings.
_VIDEO_OPENING = """\
Viewers react to a video in its live chat.
Video: I have never climbed anything this high.
Chat: don't look down!
Video: And here is our dinner: cold beans.
Chat: all that climbing for beans lol

"""
_POST_OPENING = "A conversation between two people.\n"
_MOODS = {3: ("upset", "calm", "happy"), 5: ("furious", "upset", "calm", "happy", "delighted")}
_SHORTEST_PAUSE, _LONGEST_PAUSE = 3, 99  # seconds
_FEWEST_TO_TRIM = 8  # lines


class _Line(NamedTuple):
    age: int
    is_speech: bool
    tokens: list[int]


class Transcript:
    """A Transcript turns Kibitz's token ids into the backbone's, and adds the speakers' names."""

    def __init__(self, tokenizer: Any, dimensions: Dimensions) -> None:
        def encode(text: str) -> list[int]:
            return tokenizer.encode(text, add_special_tokens=False)

        self._dimensions = dimensions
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
        self._opening = start + encode(_POST_OPENING if dimensions.posts else _VIDEO_OPENING)
        writer = "B" if dimensions.posts else "Chat"
        self._names = [encode("A:" if dimensions.posts else "Chat:"), encode("Video:")]
        classes = dimensions.sentiments
        moods = _MOODS.get(classes) or [f"mood {n} of {classes - 1}" for n in range(classes)]
        self._markers = [encode(f"{writer} ({mood}):") for mood in moods] + [encode(f"{writer}:")]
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

    def context(self, tokens: np.ndarray, ages: np.ndarray, is_speech: np.ndarray) -> list[int]:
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
        for line, next_age in zip(lines, [*(each.age for each in lines[1:]), 0], strict=False):
            text += self._names[line.is_speech] + line.tokens
            if line.age != UNKNOWN_AGE and (pause := line.age - next_age) >= _SHORTEST_PAUSE:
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
