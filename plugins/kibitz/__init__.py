"""Many different, fitting comments for one moment of a video or one post."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kibitz.inference import Commenter, Replier


def load(
    model: str | Path, device: str | None = None, precision: str = "auto", *, replies: bool = False
) -> "Commenter | Replier":
    """Open a checkpoint or an exported folder, or `hf:NAME` for an untrained language model.

    That one can both comment and reply. With `replies`, it is opened for posts alone.
    The default `device` is a GPU, if any. `precision` can be fp32, bf16, fp16, or on a CPU int8.
    """
    from kibitz.inference import load_model  # fairseq takes seconds to import

    return load_model(Path(model), device, precision, replies)
