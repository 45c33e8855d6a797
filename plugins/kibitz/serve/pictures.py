"""A request's frames or images, as the features that the model takes."""

import base64
import io
import logging
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from kibitz.errors import KibitzError
from kibitz.inference.writer import Writer
from kibitz.serve.limits import MAX_PIXELS
from kibitz.vision import FrameEncoder, load_encoder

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
