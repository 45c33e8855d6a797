"""Many different, fitting comments for one moment of a video or one post."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from kibitz.moved import MovedModuleFinder

if TYPE_CHECKING:
    from kibitz.inference import Commenter, Replier

sys.meta_path.append(MovedModuleFinder())


def load(
    model: str | Path, device: str | None = None, precision: str = "auto"
) -> "Commenter | Replier":
    """Open a checkpoint or an exported folder; either needs nothing beside it.

    The default `device` is a GPU, if any. On a CPU, `precision` can be fp32, bf16 or int8.
    """
    from kibitz.inference import load_model  # fairseq takes seconds to import

    return load_model(Path(model), device, precision)
