"""This module draws a line of text with Pillow, and finds a font for each of its characters.

It needs the extra `plot`, which brings Noto Sans CJK and DejaVu Sans.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import matplotlib
import regex
from fontTools.ttLib import TTFont
from fontTools.unicodedata import script, script_name
from matplotlib.font_manager import findSystemFonts
from noto_cjk_sans_otc import FONT_PATH
from PIL import Image, ImageDraw, ImageFont

from kibitz.errors import InputError

_JAPANESE_FACE, _CHINESE_FACE = 0, 2  # in the collection; they shape many characters differently
_BASELINE = 0.88  # in font sizes from the top of a Chinese character
_WEIGHT = 0.014  # font sizes added to each side of a stroke; a video blurs thin ones
_EMOJI = regex.compile(r"\p{Emoji_Presentation}|\p{Emoji}[\ufe0f\u20e3\p{Emoji_Modifier}]")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")  # joiners and their like
_BLANK = regex.compile(r"[\s\u2800\p{Default_Ignorable_Code_Point}]")
_MISLEADING = regex.compile(r"Last ?Resort|^cm\w+10")  # these draw boxes, or TeX's other symbols
_STYLED = regex.compile("(?i)bold|italic|oblique|thin|light|black|serif|mono")
_NOTO = "(on Debian and Ubuntu, the package fonts-noto-core)"
_FONTS_BY_SCRIPT = {
    **dict.fromkeys(("Latin", "Greek", "Cyrillic", "Inherited"), f"Noto Sans {_NOTO}"),
    "Common": f"Noto Sans Symbols, Symbols 2 and Math {_NOTO}",
    "Tibetan": f"Noto Serif Tibetan {_NOTO}",
    "Han": "Hanazono (on Debian and Ubuntu, the package fonts-hanazono)",
    "Unknown": "the font of the site or phone that it came from",
}
logging.getLogger("fontTools").setLevel(logging.ERROR)  # it remarks on harmless flaws of fonts


class _Font:
    """This is one face of a font file. Opening it raises an error if the file is no font."""

    def __init__(self, path: Path, size: int, face: int = 0) -> None:
        with path.open("rb") as file:
            tables = TTFont(file, fontNumber=face, lazy=True)
            self.is_colour = any(name in tables for name in ("CBLC", "sbix", "COLR"))
            # A font of pictures opens only at a size that it stores, so its glyphs are scaled.
            stored = list(tables["sbix"].strikes) if "sbix" in tables else []
            if "CBLC" in tables:
                stored = [each.bitmapSizeTable.ppemY for each in tables["CBLC"].strikes]
        self.pillow = ImageFont.truetype(path, max(stored, default=size), face)
        self.scale, self._path, self._face = size / self.pillow.size, path, face

    @cached_property
    def _characters(self) -> set[str]:
        with suppress(Exception), self._path.open("rb") as file:  # a damaged table holds none
            return set(map(chr, TTFont(file, fontNumber=self._face, lazy=True).getBestCmap()))
        return set()

    def draws(self, text: str) -> bool:
        """Some fonts list a character but give no ink for it here, as those in COLRv1 do."""
        with suppress(OSError):  # FreeType cannot read the glyph
            return set(_INVISIBLE.sub("", text)) <= self._characters and all(
                self.pillow.getmask(each, "RGBA" if self.is_colour else "L").getbbox()
                for each in _BLANK.sub("", text)
            )
        return False

    def without_boxes(self, text: str) -> str:
        """Drop the invisible characters that this font would draw as a box."""
        return _INVISIBLE.sub(lambda found: found[0] * (found[0] in self._characters), text)


class Lettering:
    """A Lettering draws with the user's fonts, then with Kibitz's, then with any installed one."""

    def __init__(self, size: int, sample: str, fonts: Sequence[Path] = ()) -> None:
        """`size` is in pixels. `sample` is all the text, which shows whether it is Japanese."""
        self._size, self._fonts = size, []
        for path in fonts:
            try:
                self._fonts.append(_Font(path, size))
            except Exception as error:  # fontTools raises many kinds
                problem = getattr(error, "strerror", None) or "it is not TrueType or OpenType"
                raise InputError(path, f"cannot be read as a font: {problem}") from error
        kana, han = (len(regex.findall(each, sample)) for each in (r"[ぁ-ゖァ-ヺ]", r"\p{Han}"))
        face = _JAPANESE_FACE if 2 * kana > han else _CHINESE_FACE
        self._fonts.append(_Font(Path(str(FONT_PATH)), size, face))
        self._fonts.append(
            _Font(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)
        )
        self._chosen: dict[str, _Font | None] = {}

    def missing(self, text: str) -> list[str]:
        """Return the characters of `text` that no font has."""
        return [piece for piece, font in self._pieces(text) if font is None]

    def draw(self, text: str, colour: str, height: int, outline: int = 0) -> Image.Image:
        """Return the text in RGBA, as wide as it needs. No character of it may be `missing`."""
        runs: list[tuple[str, _Font]] = []
        for piece, font in self._pieces(text):
            assert font
            # A space stays in its run, so that Arabic and Hebrew words keep their order.
            if runs and (runs[-1][1] is font or (piece == " " and _keeps_spaces(runs[-1][1]))):
                before, font = runs.pop()
                piece = before + piece
            runs.append((font.without_boxes(piece), font))
        widths = [font.pillow.getlength(run) * font.scale for run, font in runs]
        line = Image.new("RGBA", (math.ceil(sum(widths)) + 2 * outline + 1, height))
        left, baseline = float(outline), round((height - self._size) / 2 + _BASELINE * self._size)
        weight = _WEIGHT * self._size
        for (run, font), width in zip(runs, widths, strict=True):
            if font.is_colour:
                size = (math.ceil(width / font.scale) + 1, round(height / font.scale))
                pen = ImageDraw.Draw(glyphs := Image.new("RGBA", size))
                pen.text((0, size[1] / 2), run, colour, font.pillow, "lm", embedded_color=True)
                line.alpha_composite(glyphs.resize((int(width) + 1, height)), (round(left), 0))
            else:
                pen, place = ImageDraw.Draw(line), (round(left), baseline)
                for ink, stroke in (("black", outline + weight), (colour, weight)):
                    pen.text(place, run, ink, font.pillow, "ls", stroke_width=stroke)
            left += width
        return line

    def _pieces(self, text: str) -> Iterator[tuple[str, _Font | None]]:
        """Cut the text into letters with their accents, and further where no font has them all."""
        for cluster in regex.findall(r"\X", text):
            for piece in [cluster] if self._font_for(cluster) else cluster:
                yield piece, self._font_for(piece)

    def _font_for(self, piece: str) -> _Font | None:
        if piece not in self._chosen:
            is_emoji = bool(_EMOJI.match(piece))
            suited = (font for font in self._all_fonts() if font.is_colour == is_emoji)
            self._chosen[piece] = next(
                (font for font in suited if font.draws(piece)), None
            ) or next((font for font in self._all_fonts() if font.draws(piece)), None)
        return self._chosen[piece]

    def _all_fonts(self) -> Iterator[_Font]:
        yield from self._fonts
        yield from self._installed

    @cached_property
    def _installed(self) -> list[_Font]:
        fonts, paths = [], map(Path, findSystemFonts())
        for path in sorted(paths, key=lambda path: (bool(_STYLED.search(path.name)), path)):
            if not _MISLEADING.search(path.name):
                with suppress(Exception):  # a damaged font is as good as none
                    fonts.append(_Font(path, self._size))
        return fonts


def _keeps_spaces(font: _Font) -> bool:
    return not font.is_colour and font.draws(" ")  # an emoji font's space is as wide as an emoji


def font_to_install(character: str) -> str:
    """Name a free font that is likely to have the character."""
    if regex.match(r"\p{Emoji}", character):
        return (
            "a current Noto Color Emoji (on Debian and Ubuntu, the package fonts-noto-color-emoji)"
        )
    name = script_name(script(character))
    return _FONTS_BY_SCRIPT.get(name, f"Noto Sans {name} {_NOTO}")
