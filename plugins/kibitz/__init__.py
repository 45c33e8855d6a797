"""Many different, fitting comments for one moment of a video or one post."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kibitz.inference import Commenter, Replier
    from kibitz.pipeline import Filter, Proposer, Scorer

STARTER = "starter"  # the name of the default model; a folder of that name is "./starter"


def load(
    model: str | Path = STARTER,
    device: str | None = None,
    precision: str = "auto",
    *,
    replies: bool = False,
    base_url: str | None = None,
    timeout: float = 120.0,
    pictures: bool = True,
    proposers: "Sequence[Proposer]" = (),
    filters: "Sequence[Filter]" = (),
    scorers: "Sequence[Scorer]" = (),
) -> "Commenter | Replier":
    """Open `starter`, an untrained `hf:NAME`, `openai:NAME`, a checkpoint, or an export.

    The first three can both comment and reply. With `replies`, they are opened for posts alone.
    `base_url`, `timeout` and `pictures` are for the server of `openai:NAME`.
    The default `device` is a GPU, if any. `precision` can be fp32, bf16, fp16, or on a CPU int8.
    Your own `proposers`, `filters` and `scorers` join Kibitz's.
    """
    from kibitz.decoding.options import Connection
    from kibitz.inference import loading  # fairseq takes seconds to import

    stages = {"proposers": proposers, "filters": filters, "scorers": scorers}
    connection = Connection(base_url, timeout, pictures)
    return loading.load(model, device, precision, replies, connection, **stages)
