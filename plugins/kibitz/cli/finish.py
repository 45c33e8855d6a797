"""These commands finish a trained model: `fit-reranker`, `index`, `average` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from kibitz.cli import flags
from kibitz.errors import KibitzError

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


def average(
    checkpoints: Annotated[
        list[Path],
        Argument(metavar="CHECKPOINTS", help="Two or more checkpoints, or a run's --save-dir."),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The new checkpoint.")],
    last: Annotated[
        int | None,
        Option(min=2, max=flags.MAX_COUNT, help="Of a folder, take only so many of the latest."),
    ] = None,
) -> None:
    """Average the weights of several checkpoints of one model."""
    from kibitz.storage.averaging import average_checkpoints, latest_checkpoints

    if len(checkpoints) == 1 and checkpoints[0].is_dir():
        checkpoints = latest_checkpoints(checkpoints[0], last)
    elif last:
        raise KibitzError("--last chooses from a run's folder; name only that folder")
    average_checkpoints(checkpoints, out)
    echo(f"averaged {', '.join(path.name for path in checkpoints)} into {out}", err=True)


def export(
    model: flags.Model,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier export.")],
    about: Annotated[
        str | None, Option(help="The data's source and licence, for the model card.")
    ] = None,
    frame_encoder: Annotated[
        str | None, Option(help="The frame encoder's hub name, if training named a folder.")
    ] = None,
    with_index: Annotated[
        bool, Option("--with-index", help="Include the index, which holds real people's comments.")
    ] = False,
) -> None:
    """Write a model as a folder with no pickle: weights, config, tokenizer and a model card."""
    from kibitz.storage.exporting import export_model

    export_model(model, out, about, frame_encoder, with_index)
    echo(f"exported {model} to {out}", err=True)
