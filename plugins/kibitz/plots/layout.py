"""This module places texts and bars on a page, and saves it as a PNG, SVG or PDF file."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from matplotlib import style
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from kibitz.outputs import whole_file
from kibitz.plots.fonts import Typeface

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


_POINTS_PER_INCH = 72
_DPI = 144
_MAX_PIXELS = 2**15  # the tallest image that browsers show


def render(drawing: Drawing, height: float, typeface: Typeface, path: Path) -> None:
    inches = (drawing.width / _POINTS_PER_INCH, height / _POINTS_PER_INCH)
    # A user's matplotlibrc could send texts through TeX, or leave the glyphs out of an SVG.
    with style.context(["default", {"text.hinting": "none"}]):
        figure = Figure(figsize=inches)
        page = Affine2D().scale(1 / drawing.width, -1 / height).translate(0, 1) + figure.transFigure
        bars = PatchCollection(
            [Rectangle((bar.left, bar.floor), bar.width, -bar.height) for bar in drawing.bars],
            facecolors=[bar.colour for bar in drawing.bars],
            linewidths=0,
            transform=page,
        )
        figure.add_artist(bars)
        for label in drawing.labels:
            figure.text(
                label.left,
                label.baseline,
                typeface.drawable(label.text),
                color=label.colour,
                fontproperties=typeface.properties(label.size),
                parse_math=False,
                transform=page,
            )
        with whole_file(path) as partial:
            dpi = min(_DPI, _MAX_PIXELS / inches[1])
            figure.savefig(partial, format=path.suffix[1:].lower(), dpi=dpi)
