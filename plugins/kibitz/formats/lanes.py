"""Places scrolling comments so that none touches another.

All move at one speed, so none catches up. When every lane is busy, a comment waits off screen.
"""

import unicodedata
from typing import NamedTuple

WIDTH, HEIGHT = 1920, 1080
FONT_SIZE = 40
SPEED = 240  # pixels a second

_LANE_HEIGHT = 45
_GAP = FONT_SIZE


class Flight(NamedTuple):
    """The path of a comment's top left corner, in pixels."""

    start: int
    end: int
    top: int

    @property
    def seconds(self) -> float:
        return (self.start - self.end) / SPEED


class Lanes:
    def __init__(self) -> None:
        self._free_at = [0.0] * (HEIGHT // _LANE_HEIGHT)

    def launch(self, time: float, text: str) -> Flight:
        """The flight in the highest of the lanes that are free first. Call in order of time."""
        entry, lane = min((max(free, time), lane) for lane, free in enumerate(self._free_at))
        width = round(FONT_SIZE * sum(map(_widest, text)))
        self._free_at[lane] = entry + (width + _GAP) / SPEED
        return Flight(WIDTH + round((entry - time) * SPEED), -width, lane * _LANE_HEIGHT)


def _widest(character: str) -> float:
    """A generous width in font sizes, since the player picks the font."""
    if character.isascii():
        return 1.0 if character in "MWmw@%" else 0.7
    return 1.3 if unicodedata.category(character) == "So" else 1.0
