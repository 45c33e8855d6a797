"""This module plots which words of a post each reply attended to, as in SARN's Figure 4.

It also shows the post's pictures, and how much each of them adds to each reply's likelihood.
"""

import colorsys
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from kibitz.errors import InputError, KibitzError
from kibitz.formats import clean_text
from kibitz.plots import require_plot_extra
from kibitz.plots.layout import Bar, Drawing, Label, Photo, flow

_SUFFIXES = (".png", ".svg", ".pdf")
_BARS_NOTE = "Bars show the attention accumulated on each word, scaled to the reply's tallest."
_GAINS_NOTE = "Beside each picture is what it adds to the reply's log-likelihood."

# Lengths are in points.
_WIDTH, _MARGIN, _GAP = 840, 20, 10
_REPLY_WIDTH = 210
_POST_SIZE, _REPLY_SIZE, _SMALL_SIZE = 15, 12, 9
_LEADING = 1.5
_BAR_WIDTH, _BAR_HEIGHT = 11, 26
_PICTURE_SIZE, _THUMBNAIL_SIZE, _GAIN_WIDTH = (390, 220), (48, 36), 60
_PIXELS_PER_POINT = 2
_BLACK, _GREY, _PALE = (0.1, 0.1, 0.1), (0.4, 0.4, 0.4), (0.82, 0.82, 0.82)
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


def check_plot_path(path: Path) -> None:
    """Refuse what `plot_attention` would refuse, before the work of making replies."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(path, f"a plot's name must end in {', '.join(_SUFFIXES)}")
    if path.is_dir():
        raise InputError(path, "is a folder; name a file to write")
    require_plot_extra()


def plot_attention(
    path: Path,
    words: Sequence[str],
    replies: Sequence[tuple[str, Sequence[float]]],
    generated: bool = True,
    pictures: Sequence[tuple[np.ndarray, Sequence[float]]] = (),
) -> None:
    """Draw a post, and each reply beside its accumulated attention: one weight a word, or none.

    Each of the `pictures` is uint8 RGB, with the nats that it adds to each reply's log-likelihood.
    """
    check_plot_path(path)
    if not (words or pictures):
        raise KibitzError("the post has no words to plot")
    _check_weights(words, replies)
    from kibitz.plots.rendering import Typeface, render  # needs the extra, which was just checked

    words = [clean_text(word) for word in words]
    texts = [clean_text(text) for text, _ in replies]
    typeface = Typeface([*words, *texts])
    drawing = Drawing(_WIDTH, typeface.width)
    images = [_shrunk(pixels) for pixels, _ in pictures]
    bottom = _draw_pictures(drawing, images, _draw_post(drawing, words))
    for number, (text, (_, weights)) in enumerate(zip(texts, replies, strict=True), start=1):
        drawing.bars.append(Bar(_MARGIN, bottom + _GAP, _WIDTH - 2 * _MARGIN, 0.5, _PALE))
        top = bottom + 2 * _GAP
        heading = f"Generated reply {number}" if generated else f"Reply {number}"
        bottom = _draw_histogram(drawing, words, weights, top) + _GAP / 2 if len(weights) else top
        bottom = _draw_gains(drawing, images, [gains[number - 1] for _, gains in pictures], bottom)
        bottom = max(bottom, _draw_reply(drawing, heading, text, top))
    notes = [_BARS_NOTE] * any(len(weights) for _, weights in replies)
    note = " ".join(notes + [_GAINS_NOTE] * bool(pictures))
    drawing.labels.append(Label(_MARGIN, bottom + 2 * _GAP, note, _SMALL_SIZE, _GREY))
    render(drawing, bottom + _GAP + _MARGIN, typeface, path)


def _check_weights(words: Sequence[str], replies: Sequence[tuple[str, Sequence[float]]]) -> None:
    for number, (_, weights) in enumerate(replies, start=1):
        if len(weights) not in (0, len(words)):
            raise ValueError(f"reply {number} has {len(weights)} weights for {len(words)} words")
        if not all(0 <= weight < math.inf for weight in weights):
            raise KibitzError(f"the attention of reply {number} is negative or not finite")


def _draw_post(drawing: Drawing, words: Sequence[str]) -> float:
    """Draw the post's words. Like every `_draw` function, this returns its lower edge."""
    baseline: float = _MARGIN + _SMALL_SIZE
    drawing.labels.append(Label(_MARGIN, baseline, "Post", _SMALL_SIZE, _GREY))
    max_width = _WIDTH - 2 * _MARGIN
    shown = [drawing.shorten(word, _POST_SIZE, max_width) for word in words]
    places = flow([drawing.measure(word, _POST_SIZE) for word in shown], max_width, gap=6)
    for index, (word, (row, left)) in enumerate(zip(shown, places, strict=True)):
        baseline = _MARGIN + _SMALL_SIZE + (row + 1) * _LEADING * _POST_SIZE
        drawing.labels.append(Label(_MARGIN + left, baseline, word, _POST_SIZE, _colour(index)))
    return baseline + _POST_SIZE / 3


def _shrunk(pixels: np.ndarray) -> Image.Image:
    image, (width, height) = Image.fromarray(pixels), _PICTURE_SIZE
    image.thumbnail((width * _PIXELS_PER_POINT, height * _PIXELS_PER_POINT))
    return image


def _fitted(image: Image.Image, box: tuple[int, int]) -> tuple[float, float]:
    scale = min(box[0] / image.width, box[1] / image.height)
    return image.width * scale, image.height * scale


def _draw_pictures(drawing: Drawing, images: Sequence[Image.Image], top: float) -> float:
    sizes, bottom = [_fitted(image, _PICTURE_SIZE) for image in images], top
    places = flow([width for width, _ in sizes], _WIDTH - 2 * _MARGIN, _GAP)
    for image, (width, height), (row, left) in zip(images, sizes, places, strict=True):
        upper = top + _GAP / 2 + row * (_PICTURE_SIZE[1] + _GAP)
        drawing.photos.append(Photo(_MARGIN + left, upper, width, height, image))
        bottom = max(bottom, upper + height)
    return bottom


def _draw_gains(
    drawing: Drawing, images: Sequence[Image.Image], gains: Sequence[float], top: float
) -> float:
    start, (width, height), bottom = _MARGIN + _REPLY_WIDTH + 2 * _GAP, _THUMBNAIL_SIZE, top
    places = flow([width + _GAIN_WIDTH] * len(images), _WIDTH - _MARGIN - start, gap=4)
    for image, gain, (row, left) in zip(images, gains, places, strict=True):
        upper = top + row * (height + 4)
        drawing.photos.append(Photo(start + left, upper, *_fitted(image, _THUMBNAIL_SIZE), image))
        place = start + left + width + 4, upper + (height + _SMALL_SIZE) / 2
        drawing.labels.append(Label(*place, f"{gain:+.1f} nats", _SMALL_SIZE, _BLACK))
        bottom = upper + height
    return bottom


def _draw_reply(drawing: Drawing, heading: str, text: str, top: float) -> float:
    baseline = top + _SMALL_SIZE
    drawing.labels.append(Label(_MARGIN, baseline, heading, _SMALL_SIZE, _GREY))
    for line in drawing.wrap(text, _REPLY_SIZE, _REPLY_WIDTH):
        baseline += _LEADING * _REPLY_SIZE
        drawing.labels.append(Label(_MARGIN, baseline, line, _REPLY_SIZE, _BLACK))
    return baseline + _REPLY_SIZE / 3


def _draw_histogram(
    drawing: Drawing, words: Sequence[str], weights: Sequence[float], top: float
) -> float:
    """Draw a bar over each word. With over a dozen words, colour alone cannot identify them."""
    start = _MARGIN + _REPLY_WIDTH + 2 * _GAP
    max_width = _WIDTH - _MARGIN - start
    shown = [drawing.shorten(word, _SMALL_SIZE, max_width) for word in words]
    widths = [drawing.measure(word, _SMALL_SIZE) for word in shown]
    cells = [max(width, _BAR_WIDTH) for width in widths]
    tallest = max(weights) or 1
    for index, (row, left) in enumerate(flow(cells, max_width, gap=4)):
        bottom = top + _BAR_HEIGHT + row * (_BAR_HEIGHT + 2 * _SMALL_SIZE)
        middle, colour = start + left + cells[index] / 2, _colour(index)
        height = _BAR_HEIGHT * weights[index] / tallest
        baseline = bottom + _SMALL_SIZE + 2
        drawing.bars.append(Bar(middle - _BAR_WIDTH / 2, bottom, _BAR_WIDTH, height, colour))
        drawing.labels.append(
            Label(middle - widths[index] / 2, baseline, shown[index], _SMALL_SIZE, colour)
        )
    return baseline


def _colour(index: int) -> tuple[float, float, float]:
    """Return a word's colour. Hues never repeat, neighbours differ, and all show on white."""
    return colorsys.hsv_to_rgb(index * _GOLDEN_RATIO % 1, 0.95, (0.68, 0.55)[index % 2])
