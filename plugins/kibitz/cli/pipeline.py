"""`kibitz fit-reranker` and `kibitz index` add a reranker and real comments to a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

Data = Annotated[Path, Argument(metavar="DATA", help="A prepared folder; only training is read.")]


def fit_reranker(
    data: Data,
    checkpoint: Annotated[Path, Argument(metavar="CHECKPOINT", help="It gains the reranker.")],
    moments: Annotated[
        int, Option(min=10, max=10**6, help="Moments or posts to learn from.")
    ] = 10_000,
    seed: Annotated[int, Option(min=0, max=2**31, help="For the sample and the weights.")] = 1,
) -> None:
    """Fit a reranker for a model. Every command then uses it to rank and to choose comments."""
    from kibitz.evaluation import reranker_fitting

    reranker_fitting.fit_reranker(data, checkpoint, moments, seed)


def index(
    data: Data,
    checkpoint: Annotated[Path, Argument(metavar="CHECKPOINT")],
    allow: Annotated[
        str, Option(help="What moderation lets in: offensive, personal or both.")
    ] = "",
) -> None:
    """Index the training comments beside a model, so that --source can retrieve them."""
    from kibitz.pipeline.index import index_comments

    path, comments = index_comments(data, checkpoint, allow)
    echo(f"wrote {comments:,} different comments by real people to {path}", err=True)
