"""The image files that a post names. Bad ones raise ValueError."""

import reprlib
from collections.abc import Mapping
from pathlib import Path

from kibitz.formats.fields import text_field


def image_paths(fields: Mapping[str, object], folder: Path) -> tuple[Path, ...]:
    value = fields.get("images")
    paths = []
    for name in value if isinstance(value, list) else [value]:
        if isinstance(name, str) and "://" in name:
            raise ValueError(
                f"the image {reprlib.repr(name)} is an address, and nothing is fetched; "
                "give a file's path, or remove the key"
            )
        if text_field({"images": name}, "images"):
            paths.append(folder / str(name).strip().replace("\\", "/"))  # as Windows writes them
    return tuple(paths)
