"""A drawing as a PNG, SVG or PDF file."""

from pathlib import Path

from matplotlib import style
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from kibitz.outputs import whole_file
from kibitz.plots.fonts import Typeface
from kibitz.plots.layout import Drawing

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
