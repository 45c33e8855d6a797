"""This module picks the frames that are worth a look, for a model to which a look costs much."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from PIL import Image

SHORTEST_SCENE = 5  # seconds
_GRID = (32, 32)  # frames are compared by the mean colours of so many cells
_CHANGED_LEVELS = 20  # a cell has changed if one of its colours has moved by more, out of 255
_CHANGED_SHARE = 0.15  # and a scene has changed if more than this share of its cells have
_LONGEST_SIDE = 768  # pixels

Seen = TypeVar("Seen")


class Scenes:
    """This follows a video's frames in order, and tells which of them begin a scene."""

    def __init__(self) -> None:
        self._start = -SHORTEST_SCENE
        self._first: np.ndarray = np.full((*_GRID, 3), np.inf)

    def begins(self, second: int, frame: np.ndarray) -> bool:
        """Compare the frame with its scene's first one, so that a slow change adds up."""
        if second - self._start < SHORTEST_SCENE:
            return False
        cells = np.asarray(Image.fromarray(frame).resize(_GRID, Image.Resampling.BOX), np.float64)
        if (np.abs(cells - self._first).max(-1) > _CHANGED_LEVELS).mean() <= _CHANGED_SHARE:
            return False
        self._start, self._first = second, cells
        return True


def by_scene(frames: Iterable[np.ndarray], look: Callable[[np.ndarray], Seen]) -> Iterator[Seen]:
    """Yield, for each second's frame, what `look` returned for the first frame of its scene."""
    scenes = Scenes()
    for second, frame in enumerate(frames):
        if scenes.begins(second, frame):
            seen = look(frame)
        yield seen


def as_jpeg(picture: np.ndarray) -> bytes:
    """Return an RGB picture as a JPEG file that is small enough to send. It keeps its shape."""
    image = Image.fromarray(picture)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(content := io.BytesIO(), "JPEG", quality=85)
    return content.getvalue()
