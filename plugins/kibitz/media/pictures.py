"""This module decodes a still picture, whether it comes from a file or from a request."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from kibitz.errors import InputError
from kibitz.formats.textfile import read_bytes

MAX_PIXELS = 4096 * 4096
MAX_FILE_PIXELS = 150_000_000  # a user's own photos may be larger than a stranger's request
# Pillow knows more formats, but hands some of them to other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "JPEG2000", "PPM")


def read_image(path: Path, side: int | None) -> np.ndarray:
    """Return the picture in a file, whatever the file's suffix says."""
    try:
        content = read_bytes(path)
    except ValueError as error:  # the name comes from a file of posts, and may hold a null byte
        raise InputError(path, "has a name that no image file can have") from error
    return decode_picture(content, side, path, MAX_FILE_PIXELS)


def decode_picture(
    content: bytes, side: int | None, name: str | Path, max_pixels: int = MAX_PIXELS
) -> np.ndarray:
    """Return a picture as a page shows it, as uint8 RGB, squeezed to a square if `side` is given.

    It is turned upright and laid on white. An animation gives its first frame. `name` is the
    picture's source, for error messages.
    """
    try:
        image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > max_pixels:  # known before any pixel is decoded
            raise Image.DecompressionBombError
        image = _on_white(ImageOps.exif_transpose(image))
        return np.asarray(image.resize((side, side), Image.Resampling.BOX) if side else image)
    except Image.DecompressionBombError as error:
        problem = f"is too large: a picture may have {max_pixels:,} pixels at most"
        raise InputError(name, problem) from error
    except (OSError, ValueError, SyntaxError) as error:
        problem = "is damaged, or is not an image such as JPEG, PNG, WebP or GIF"
        raise InputError(name, problem) from error


def _on_white(image: Image.Image) -> Image.Image:
    """Return the picture in RGB. The colours that hide under transparent pixels are arbitrary."""
    if image.mode.startswith("I;16"):  # `convert` would clip 16-bit greys instead of scaling them
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
