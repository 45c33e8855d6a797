"""Fonts that between them have a glyph for each character of a figure."""

import atexit
import logging
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools.ttLib import TTFont
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.textpath import text_to_path
from noto_cjk_sans_otc import FONT_PATH

logger = logging.getLogger(__name__)

_SIMPLIFIED_CHINESE_FACE = 2
_PLACEHOLDER = "□"
_MOST_CHARACTERS_NAMED = 10
# Joiners, direction marks and variation selectors have no shape, so none is missing.
_SHAPELESS = re.compile("[\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f]")
# These claim characters that they draw as a box, as another symbol (TeX's) or not at all.
_MISLEADING = re.compile(r"Last ?Resort|^cm\w+10$|Color Emoji")


class Typeface:
    """Noto Sans CJK, followed by the installed fonts that these texts need."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.families: list[str] = []
        missing = set(_PLACEHOLDER + _SHAPELESS.sub("", "".join(texts)))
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
            _warn(sorted(missing))

    def drawable(self, text: str) -> str:
        """The text with a box for each missing glyph, of which matplotlib would warn one by one."""
        return _SHAPELESS.sub("", text).translate(self._placeholders)

    def properties(self, size: float) -> FontProperties:
        return FontProperties(family=self.families, size=size)

    def width(self, text: str, size: float) -> float:
        """In points."""
        if (text, size) not in self._widths:
            self._widths[text, size], _, _ = text_to_path.get_text_width_height_descent(
                self.drawable(text), self.properties(size), ismath=False
            )
        return self._widths[text, size]


def _families() -> Iterator[str]:
    yield _register_cjk_font()
    yield "DejaVu Sans"  # comes with matplotlib, and has many symbols and emoji
    regular = {f.name for f in fontManager.ttflist if (f.style, f.weight) == ("normal", 400)}
    yield from sorted(name for name in regular if not _MISLEADING.search(name))


@cache
def _register_cjk_font() -> str:
    """matplotlib 3.10 reads only a collection's first face, which has the Japanese forms."""
    scratch = TemporaryDirectory(prefix="kibitz-font-")
    atexit.register(scratch.cleanup)
    path = Path(scratch.name) / "face.otf"
    with TTFont(str(FONT_PATH), fontNumber=_SIMPLIFIED_CHINESE_FACE, recalcBBoxes=False) as face:
        face.save(path)
    fontManager.addfont(path)
    return get_font(path).family_name


def _warn(missing: list[str]) -> None:
    named = [f"{each} (U+{ord(each):04X})" for each in missing[:_MOST_CHARACTERS_NAMED]]
    more = f" and {len(missing) - len(named)} more" if len(missing) > len(named) else ""
    logger.warning(
        "No usable font has %s%s; the plot shows %s instead.", ", ".join(named), more, _PLACEHOLDER
    )
