"""This module times a track by what is said, for a model that cannot predict the pace."""

import math
import re
from dataclasses import replace
from zlib import crc32

from kibitz.media.speech import Line
from kibitz.pipeline import Context
from kibitz.text.length import count_words

WORDLESS = 30  # seconds with no line before or after, at which the starter looks at the picture
_WORDS_A_SECOND = 3
_WORDS_A_COMMENT = 6  # a line of so many is worth one comment
_LIVELY = re.compile(r"[!?！？]")
_RESERVE, _MOST_SAVED = 2, 10  # comments; the reserve is spent only on lines that are worth it
_QUIET = 15  # seconds without speech, after which pictures or viewers' comments set the pace


class Listener:
    """A Listener saves up comments at a steady rate, and spends them as lines are finished.

    A long or lively line gets them at once, a short one only if many are saved, and silence none.
    """

    DENSITY = 18  # comments a minute

    def __init__(self) -> None:
        self._saved = _RESERVE + 1.0  # so that the first line gets one
        self._second: int | None = None  # of the last moment

    def finished(self, line: Line) -> Line:
        """Move a line to when it has been said, so that no comment comes before its cause.

        A live caption can arrive after that. It then counts as said since the last moment.
        """
        end = line.time + count_words(line.text) / _WORDS_A_SECOND
        end = min(end, line.end or end)
        return replace(line, time=end if self._second is None else max(end, self._second))

    @staticmethod
    def has_only_speech(context: Context) -> bool:
        has_other = context.frames is not None or context.just_written(_QUIET)
        return bool(context.just_said(_QUIET)) or not has_other

    def comments_due(self, context: Context, every: int, classes: int = 1) -> int:
        """Return how many to write at this moment, for each of so many classes."""
        passed = (
            every if self._second is None else min(context.second - self._second, every + _QUIET)
        )
        self._second, earned = context.second, self.DENSITY * passed / 60 / classes
        self._saved = min(self._saved + earned, max(_MOST_SAVED, _RESERVE + earned))
        if not (said := " ".join(context.just_said(passed))):
            return 0
        worth = count_words(said) / _WORDS_A_COMMENT + bool(_LIVELY.search(said)) / 2
        spare = int(self._saved - max(_RESERVE - worth, 0))
        count = max(0, min(spare, math.ceil(worth), every))
        self._saved -= count
        return count

    @staticmethod
    def delay(text: str) -> float:
        """Return a share from 0 to 1 that seems random, since viewers do not type in step."""
        return crc32(text.encode()) % 1000 / 1000
