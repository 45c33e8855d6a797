"""`kibitz serve`."""

import logging
import os
from typing import Annotated, Any

import typer
from typer import Option

import kibitz
from kibitz.cli import flags
from kibitz.errors import KibitzError, import_extra
from kibitz.serve.limits import QUEUE

logger = logging.getLogger(__name__)

_SMALL = 10_000_000  # parameters


def serve(
    model: flags.Model,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="KIBITZ_TOKEN", help="Callers must send it as a Bearer token.")
    ] = None,
    queue: Annotated[int, Option(min=1, help="Waiting requests; one more gets 429.")] = QUEUE,
    block_words: flags.BlockWords = None,
    precision: flags.Precision = "auto",
    frame_encoder: flags.FrameEncoder = None,
) -> None:
    """Serve a model over HTTP, with a page that plays its comments over a video."""
    if token is not None and not (token and all("!" <= letter <= "~" for letter in token)):
        raise KibitzError("a token is one or more ASCII letters, digits or signs, with no space")
    for module in ("fastapi", "uvicorn", "websockets", "PIL"):
        import_extra(module, "serve")
    from kibitz.serve import app as listening
    from kibitz.serve.guard import Access, is_loopback

    with listening.listen(host, port) as listener:  # first, as the model takes seconds to load
        from kibitz.serve.app import build_app

        access = Access(token, local=is_loopback(listener.getsockname()[0]))
        if not (access.local or token):
            logger.warning("With no --token, anyone who can reach this machine can use the model.")
        writer = kibitz.load(model, precision=precision)
        _choose_threads(writer.model)
        app = build_app(
            writer,
            access,
            queue=queue,
            block_words=flags.blocked(block_words),
            frame_encoder=frame_encoder,
        )
        typer.echo(f"serving at {listening.url(listener)}", err=True)
        listening.server(app).run([listener])


def _choose_threads(model: Any) -> None:
    """A small model's steps are so short that threads mostly wait for each other."""
    import torch

    small = sum(weight.numel() for weight in model.parameters()) < _SMALL
    if small and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)
