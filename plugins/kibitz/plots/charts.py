"""What the charts of a report share: their look, their lettering and their way out as SVG."""

import io
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kibitz.formats import clean_text
from kibitz.plots.fonts import Typeface
from kibitz.plots.layout import Drawing

WIDTH = 10  # inches
BLUE, GREY, PALE = "#1f62a8", "#5f6670", "#dfe2e6"

_TEXT_SIZE = 10
_MOST_LINES = 2
_MOST_PANELS_ABREAST = 4
_LOOK = {
    "font.size": _TEXT_SIZE,
    "text.parse_math": False,
    "text.hinting": "none",
    "axes.titlesize": _TEXT_SIZE,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.unicode_minus": False,
    "figure.labelsize": _TEXT_SIZE,
    "grid.color": PALE,
    "legend.frameon": False,
    "svg.hashsalt": "kibitz",  # or the same chart would differ from run to run
}


class Chart:
    def __init__(self, typeface: Typeface) -> None:
        self.figure = Figure(layout="constrained")
        self._typeface = typeface

    def label(self, name: str, inches: float) -> str:
        """The name in two lines at most. The end is what stays, since paths differ there."""
        room = 72 * inches
        drawing = Drawing(room, self._typeface.width)
        text = self._typeface.drawable(clean_text(name))
        while len(lines := drawing.wrap(text, _TEXT_SIZE, room)) > _MOST_LINES:
            text = "…" + text[max(2, sum(map(len, lines[_MOST_LINES:]))) :]
        return "\n".join(lines)

    def panels(self, count: int, side: float, caption: float) -> list[Axes]:
        """Square panels in rows of about equal length, with inches above each for its title."""
        rows = math.ceil(count / _MOST_PANELS_ABREAST)
        columns = math.ceil(count / rows)
        self.figure.set_size_inches(columns * side, rows * (side + caption))
        return [self.figure.add_subplot(rows, columns, n + 1, box_aspect=1) for n in range(count)]

    def svg(self) -> bytes:
        """With letters as outlines, so that the reader needs no font."""
        file = io.BytesIO()
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        self.figure.savefig(file, format="svg", dpi=192, metadata=unsigned, bbox_inches="tight")
        return file.getvalue()


@contextmanager
def new_chart(names: Iterable[str]) -> Iterator[Chart]:
    """A chart that can show these names, whatever the user's matplotlibrc says."""
    with style.context("default"):
        typeface = Typeface(map(clean_text, names))
        with rc_context({**_LOOK, "font.family": typeface.families}):
            yield Chart(typeface)


def panel_side(count: int) -> float:
    """In inches. A few panels may be larger than many."""
    return WIDTH / min(max(count, 3), _MOST_PANELS_ABREAST)
