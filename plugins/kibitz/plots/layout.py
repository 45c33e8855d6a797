"""Texts and bars placed on a page, in points from its top left corner."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

Colour = tuple[float, float, float]

# A line may end after a space, a slash or a Chinese character, but not before punctuation.
_UNBROKEN = re.compile(r"(?:[^\s/\u2e80-\u9fff]+|\S)[/，。！？、；：）》”…]*\s*")


class Label(NamedTuple):
    left: float
    baseline: float
    text: str
    size: float
    colour: Colour


class Bar(NamedTuple):
    left: float
    floor: float
    width: float
    height: float
    colour: Colour


@dataclass
class Drawing:
    width: float
    measure: Callable[[str, float], float]  # a text's width at a font size
    labels: list[Label] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)

    def wrap(self, text: str, size: float, room: float) -> list[str]:
        """Lines that fit in `room`. A word is broken only if it is wider than a line."""
        lines = [""]
        for word in _UNBROKEN.findall(text):
            fits = self.measure(word.rstrip(), size) <= room
            for piece in [word] if fits else word:
                if self.measure((lines[-1] + piece).rstrip(), size) > room:
                    lines.append("")
                lines[-1] += piece
        return [line.rstrip() for line in lines]

    def shorten(self, text: str, size: float, room: float) -> str:
        """The text, or as much of its start as fits in `room` with an ellipsis."""
        if self.measure(text, size) <= room:
            return text
        return self.wrap(text, size, room - size)[0] + "…"


def flow(widths: Iterable[float], room: float, gap: float) -> Iterator[tuple[int, float]]:
    """The row and left edge of each box, when boxes are set like words in a paragraph."""
    row, left = 0, 0.0
    for width in widths:
        if left and left + width > room:
            row, left = row + 1, 0.0
        yield row, left
        left += width + gap
