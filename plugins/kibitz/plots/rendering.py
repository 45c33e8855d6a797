"""This module chooses fonts for a figure's characters, and saves a `Drawing` with matplotlib."""

import atexit
import logging
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from fontTools.ttLib import TTFont
from matplotlib import style
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.image import BboxImage
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox
from noto_cjk_sans_otc import FONT_PATH

from kibitz.outputs import atomic_file
from kibitz.plots.layout import Drawing

logger = logging.getLogger(__name__)

_POINTS_PER_INCH = 72
_DPI = 144
_MAX_PIXELS = 2**15  # the tallest image that browsers show
_SIMPLIFIED_CHINESE_FACE = 2
_PLACEHOLDER = "□"
_MOST_CHARACTERS_NAMED = 10
# Joiners, direction marks and variation selectors have no shape, so none is missing.
_INVISIBLE = re.compile("[\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f]")
# These fonts claim characters that they draw as a box, as another symbol (TeX's) or not at all.
_MISLEADING = re.compile(r"Last ?Resort|^cm\w+10$|Color Emoji")


class Typeface:
    """A Typeface is Noto Sans CJK, followed by the installed fonts that the given texts need."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.families: list[str] = []
        missing = set(_PLACEHOLDER + _INVISIBLE.sub("", "".join(texts)))
        for family in _families():
            font = get_font(findfont(FontProperties(family=[family])))
            if covered := {each for each in missing if font.get_char_index(ord(each))}:
                self.families.append(family)
                missing -= covered
            if not missing:
                break
        self._placeholders = dict.fromkeys(map(ord, missing), _PLACEHOLDER)
        self._widths: dict[tuple[str, float], float] = {}
        if missing:
            _warn_of_missing_glyphs(sorted(missing))

    def drawable(self, text: str) -> str:
        """Replace each missing glyph with a box, or matplotlib would warn of each one."""
        return _INVISIBLE.sub("", text).translate(self._placeholders)

    def properties(self, size: float) -> FontProperties:
        return FontProperties(family=self.families, size=size)

    def width(self, text: str, size: float) -> float:
        """Return the text's width in points."""
        if (text, size) not in self._widths:
            self._widths[text, size], _, _ = text_to_path.get_text_width_height_descent(
                self.drawable(text), self.properties(size), ismath=False
            )
        return self._widths[text, size]


def render(drawing: Drawing, height: float, typeface: Typeface, path: Path) -> None:
    inches = (drawing.width / _POINTS_PER_INCH, height / _POINTS_PER_INCH)
    # A user's matplotlibrc could send texts through TeX, or leave the glyphs out of an SVG.
    with style.context(["default", {"text.hinting": "none"}]):
        figure = Figure(figsize=inches)
        page = Affine2D().scale(1 / drawing.width, -1 / height).translate(0, 1) + figure.transFigure
        bars = PatchCollection(
            [Rectangle((bar.left, bar.bottom), bar.width, -bar.height) for bar in drawing.bars],
            facecolors=[bar.colour for bar in drawing.bars],
            linewidths=0,
            transform=page,
        )
        figure.add_artist(bars)
        for photo in drawing.photos:
            box = Bbox.from_bounds(photo.left, photo.top, photo.width, photo.height)
            place, rows = TransformedBbox(box, page), np.asarray(photo.image)
            figure.add_artist(BboxImage(place, data=rows, interpolation="antialiased"))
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
        with atomic_file(path) as partial:
            dpi = min(_DPI, _MAX_PIXELS / inches[1])
            figure.savefig(partial, format=path.suffix[1:].lower(), dpi=dpi)


def _families() -> Iterator[str]:
    yield _register_cjk_font()
    yield "DejaVu Sans"  # comes with matplotlib, and has many symbols and emoji
    regular = {f.name for f in fontManager.ttflist if (f.style, f.weight) == ("normal", 400)}
    yield from sorted(name for name in regular if not _MISLEADING.search(name))


@cache
def _register_cjk_font() -> str:
    """Register the Chinese face alone. matplotlib 3.10 reads only the first, which is Japanese."""
    scratch = TemporaryDirectory(prefix="kibitz-font-")
    atexit.register(scratch.cleanup)
    path = Path(scratch.name) / "face.otf"
    with TTFont(str(FONT_PATH), fontNumber=_SIMPLIFIED_CHINESE_FACE, recalcBBoxes=False) as face:
        face.save(path)
    fontManager.addfont(path)
    return get_font(path).family_name


def _warn_of_missing_glyphs(missing: list[str]) -> None:
    named = [f"{each} (U+{ord(each):04X})" for each in missing[:_MOST_CHARACTERS_NAMED]]
    more = f" and {len(missing) - len(named)} more" if len(missing) > len(named) else ""
    logger.warning(
        "No usable font has %s%s; the plot shows %s instead.", ", ".join(named), more, _PLACEHOLDER
    )
