"""This module places texts, bars and pictures on a page. It needs no `plot` extra."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from PIL.Image import Image

Colour = tuple[float, float, float]

# A line may end after a space, a slash or a Chinese character, but not before punctuation.
_UNBROKEN = re.compile(r"(?:[^\s/\u2e80-\u9fff]+|\S)[/，。！？、；：）》”…]*\s*")


class Label(NamedTuple):
    """A Label is one line of text, placed in points from the page's top left corner."""

    left: float
    baseline: float
    text: str
    size: float
    colour: Colour


class Bar(NamedTuple):
    """A Bar is a filled rectangle that rises from `bottom`."""

    left: float
    bottom: float
    width: float
    height: float
    colour: Colour


class Photo(NamedTuple):
    """A Photo is a picture that fills a rectangle below `top`."""

    left: float
    top: float
    width: float
    height: float
    image: Image


@dataclass
class Drawing:
    """A Drawing collects what one page shows, and fits text into a given width."""

    width: float
    measure: Callable[[str, float], float]  # a text's width at a font size
    labels: list[Label] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)
    photos: list[Photo] = field(default_factory=list)

    def wrap(self, text: str, size: float, max_width: float) -> list[str]:
        """Break text into lines. A word is broken only if it is wider than a line."""
        lines = [""]
        for word in _UNBROKEN.findall(text):
            fits = self.measure(word.rstrip(), size) <= max_width
            for piece in [word] if fits else word:
                if self.measure((lines[-1] + piece).rstrip(), size) > max_width:
                    lines.append("")
                lines[-1] += piece
        return [line.rstrip() for line in lines]

    def shorten(self, text: str, size: float, max_width: float) -> str:
        """Return the text if it fits, or else as much of its start as fits with an ellipsis."""
        if self.measure(text, size) <= max_width:
            return text
        return self.wrap(text, size, max_width - size)[0] + "…"


def flow(widths: Iterable[float], max_width: float, gap: float) -> Iterator[tuple[int, float]]:
    """Yield the row and left edge of each box, placing boxes like words in a paragraph."""
    row, left = 0, 0.0
    for width in widths:
        if left and left + width > max_width:
            row, left = row + 1, 0.0
        yield row, left
        left += width + gap
