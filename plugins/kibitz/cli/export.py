"""`kibitz export` writes a checkpoint as a folder that is safe to share."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from kibitz.cli import flags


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
