"""Many different, fitting comments for one moment of a video or one post."""

from pathlib import Path
from typing import Any


def load(model: str | Path, device: str | None = None) -> Any:
    """Open a checkpoint, which needs nothing beside it. The default `device` is a GPU, if any."""
    from kibitz.inference.loading import load_model  # fairseq takes seconds to import

    return load_model(Path(model), device)
