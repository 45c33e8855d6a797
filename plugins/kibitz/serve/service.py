"""This module holds the served model, and turns a request's pictures into its features."""

import base64
import io
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from fastapi import Depends
from PIL import Image, ImageOps
from starlette.requests import HTTPConnection

from kibitz.errors import KibitzError
from kibitz.inference.commenter import Commenter
from kibitz.inference.replier import Replier
from kibitz.inference.writer import Writer
from kibitz.media import FrameEncoder, load_encoder
from kibitz.serve.limits import MAX_PIXELS
from kibitz.serve.schemas import Style
from kibitz.serve.worker import Worker

logger = logging.getLogger(__name__)


class Pictures:
    def __init__(self, writer: Writer, frame_encoder: str | None = None) -> None:
        self.seen, self._width = writer.task.dimensions.frames, writer.task.profile.frame_dim
        self.encoder: FrameEncoder | None = None
        try:
            if self.seen:
                self.encoder = load_encoder(writer.task.profile.encoder_name(frame_encoder))
        except KibitzError as error:
            if frame_encoder:
                raise
            logger.warning("Serving without pictures: %s", error)

    def features(self, frames: Sequence[str | list[float]] | None) -> np.ndarray | None:
        """[frames, features], or None for no frames."""
        if not frames:
            return None
        if not self.seen:
            raise KibitzError("this model was trained without frames or images; leave them out")
        rows = [self._encoded(frame) if isinstance(frame, str) else frame for frame in frames]
        if any(len(row) != self._width for row in rows):
            raise KibitzError(f"the model takes {self._width} features a frame")
        return np.array(rows, np.float16)

    def _encoded(self, picture: str) -> np.ndarray:
        if self.encoder is None:
            raise KibitzError(
                f"this server has no frame encoder; send {self._width} features a frame, or none"
            )
        return self.encoder.encode(_squeezed(picture, self.encoder.side)[None])[0]


def _squeezed(picture: str, side: int) -> np.ndarray:
    """Pillow, not FFmpeg as for files: it tells a picture's size before it decodes it."""
    try:
        content = base64.b64decode(picture.rpartition(",")[2])  # with or without `data:...,`
        image = Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "WEBP"))
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        upright = ImageOps.exif_transpose(image).convert("RGB")
        return np.asarray(upright.resize((side, side), Image.Resampling.BOX))
    except Image.DecompressionBombError as error:
        raise KibitzError(f"a picture may have {MAX_PIXELS:,} pixels at most") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise KibitzError("a picture must be a whole JPEG, PNG or WebP file, in base64") from error


@dataclass(frozen=True)
class Service:
    writer: Writer
    worker: Worker
    pictures: Pictures
    block_words: Collection[str]
    has_token: bool

    @property
    def commenter(self) -> Commenter:
        if not isinstance(self.writer, Commenter):
            raise KibitzError("this model replies to posts; use POST /v1/replies")
        return self.writer

    @property
    def replier(self) -> Replier:
        if not isinstance(self.writer, Replier):
            raise KibitzError("this model comments on videos; use POST /v1/comments")
        return self.writer

    def options(self, style: Style) -> dict[str, Any]:
        return style.options() | {"block_words": self.block_words}


async def _service(connection: HTTPConnection) -> Service:
    return connection.app.state.service


Served = Annotated[Service, Depends(_service)]
