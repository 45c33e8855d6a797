"""This module draws the comments that are in flight at a given time onto a picture."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from operator import attrgetter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from kibitz.formats import ass
from kibitz.formats.comment import ORIGIN_COLOURS
from kibitz.media.lettering import Lettering

# These sizes are in pixels of the ASS file's picture. The badge takes most of the gap.
_TYPE_SIZE, _OUTLINE, _BADGE_WIDTH, _BADGE_HEIGHT, _LEAST_GAP = 36, 2, 32, 28, 4
# Each row gives one of Y, Cb and Cr from R, G, B and 1, as in BT.709 at limited range.
_TO_YUV = (0.183, 0.614, 0.062, 16, -0.101, -0.338, 0.439, 128, 0.439, -0.399, -0.040, 128)

Planes = Sequence[np.ndarray]  # a picture as uint8 Y, and Cb and Cr at half its width and height


class Overlay:
    """An Overlay holds the flights of one video. Its lanes fill the height of any picture.

    Type and speed follow the picture's area, so that an upright video still shows a whole comment.
    """

    def __init__(
        self, flights: Iterable[ass.Flight], width: int, height: int, fonts: Sequence[Path] = ()
    ) -> None:
        self._waiting = deque(sorted(flights, key=attrgetter("enters_at")))
        self._flying: list[tuple[ass.Flight, _Sprite]] = []
        self._width, self._height = width, height
        by_area = math.sqrt(width * height / (ass.WIDTH * ass.HEIGHT))
        self._scale = min(by_area, height / ass.HEIGHT)
        self.type_size = self._pixels(_TYPE_SIZE)
        sample = "".join(flight.comment.text for flight in self._waiting)
        self.lettering = Lettering(self.type_size, sample, fonts)
        self._badges = {origin: self._badge(origin) for origin in ORIGIN_COLOURS}
        self.count = 0  # of the comments that have come in so far

    def draw(self, planes: Planes, time: float) -> None:
        """Draw onto the planes in place. Each call must have a later time than the last."""
        while self._waiting and self._waiting[0].enters_at < time:
            flight = self._waiting.popleft()
            if not self.lettering.missing(flight.comment.text):
                self._flying.append((flight, _Sprite(self._picture(flight))))
                self.count += 1
        flying, self._flying, speed = self._flying, [], ass.SPEED * self._scale
        for flight, sprite in flying:
            # The two are rounded apart, so that all comments take the same step in a frame.
            left = self._width + round(flight.enters_at * speed) - round(time * speed)
            if left > -sprite.width:
                sprite.blend(planes, left, flight.lane * self._height // ass.LANES)
                self._flying.append((flight, sprite))

    def _pixels(self, size: float) -> int:
        return max(round(size * self._scale), 1)

    def _picture(self, flight: ass.Flight) -> Image.Image:
        origin, height = flight.comment.origin, self._pixels(ass.LANE_HEIGHT)
        colour = ORIGIN_COLOURS[origin][0] if origin else "white"
        picture = self.lettering.draw(flight.comment.text, colour, height, self._pixels(_OUTLINE))
        if badge := self._badges.get(origin):
            text, picture = picture, Image.new("RGBA", (badge.width + picture.width, height))
            picture.paste(badge, (0, (height - badge.height) // 2))
            picture.paste(text, (badge.width, 0))
        room = self._pixels(flight.width + ass.GAP - _LEAST_GAP)  # a very wide glyph is squeezed
        return picture.resize((min(picture.width, room), height))

    def _badge(self, origin: str) -> Image.Image:
        """Return the label AI: filled for a generated comment, and hollow for a retrieved one."""
        colour, size = ORIGIN_COLOURS[origin][0], (4 * _BADGE_WIDTH, 4 * _BADGE_HEIGHT)
        ground, ink = (colour, "black") if origin == "generated" else ("black", colour)
        pen = ImageDraw.Draw(badge := Image.new("RGBA", size))
        pen.rounded_rectangle((0, 0, size[0] - 8, size[1] - 1), 24, ground, ink, 6)
        middle = (size[0] / 2 - 4, size[1] / 2)
        pen.text(middle, "AI", ink, anchor="mm", font_size=84, stroke_width=3)
        return badge.resize((self._pixels(_BADGE_WIDTH), self._pixels(_BADGE_HEIGHT)))


class _Sprite:
    """This is a comment's picture in the video's own planes, so that no frame is converted."""

    def __init__(self, picture: Image.Image) -> None:
        self.width, self._layers = picture.width, []
        for plane, each in enumerate([picture, *[picture.reduce(2)] * 2]):
            colour = np.asarray(each.convert("RGB").convert("RGB", _TO_YUV), np.uint16)[..., plane]
            alpha = np.asarray(each.getchannel("A"), np.uint16)
            self._layers.append((colour * alpha + 127, 255 - alpha))

    def blend(self, planes: Planes, left: int, top: int) -> None:
        for plane, (ink, clearness), step in zip(planes, self._layers, (1, 2, 2), strict=True):
            x, y = left // step, top // step
            area = plane[y : y + ink.shape[0], max(x, 0) : max(x + ink.shape[1], 0)]
            part = np.s_[: area.shape[0], max(-x, 0) : max(-x, 0) + area.shape[1]]
            area[:] = (area * clearness[part] + ink[part]) // 255
