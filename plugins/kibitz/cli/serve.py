"""`kibitz serve` runs the HTTP server for a model."""

import logging
import os
from typing import Annotated, Any

from typer import Option, echo

import kibitz
from kibitz.cli import flags
from kibitz.decoding.options import Connection, Options
from kibitz.errors import KibitzError, import_extra
from kibitz.serve.limits import QUEUE_SIZE

logger = logging.getLogger(__name__)

_SMALL_MODEL = 10_000_000  # parameters


@flags.with_flags(Connection)
@flags.with_flags(Options, only=("block_words", "allow"))
def serve(
    model: flags.AnyModel = kibitz.STARTER,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="KIBITZ_TOKEN", help="Callers must send it as a Bearer token.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="URL", help="A site whose pages may call the server; may be repeated."),
    ] = None,
    queue: Annotated[
        int, Option(min=1, max=10_000, help="Waiting requests; one more gets 429.")
    ] = QUEUE_SIZE,
    precision: flags.Precision = "auto",
    frame_encoder: flags.FrameEncoder = None,
    replies: Annotated[
        bool, Option("--replies", help="With a model that can do both, serve replies to posts.")
    ] = False,
    **options: Any,
) -> None:
    """Serve a model over HTTP, with a page that plays its comments over a video."""
    if token is not None and not (token and all("!" <= letter <= "~" for letter in token)):
        raise KibitzError("a token is one or more ASCII letters, digits or signs, with no space")
    for module in ("fastapi", "uvicorn", "websockets", "PIL"):
        import_extra(module, "serve")
    from kibitz.serve.app import base_url, build_app, build_server, listen
    from kibitz.serve.guard import Access, is_loopback, parse_origin

    origins = tuple(parse_origin(each, bool(token)) for each in allow_origin or ())
    with listen(host, port) as listener:  # a taken port fails before the slow load of the model
        access = Access(token, is_loopback(listener.getsockname()[0]), origins)
        if not (access.local or token):
            logger.warning("With no --token, anyone who can reach this machine can use the model.")
        loaded = kibitz.load(
            model, precision=precision, replies=replies, **flags.pop_connection(options)
        )
        if hasattr(loaded, "model"):  # it has one network
            _choose_threads(loaded.model)
        app = build_app(loaded, access, queue=queue, frame_encoder=frame_encoder, **options)
        echo(f"serving at {base_url(listener)}", err=True)
        build_server(app).run([listener])


def _choose_threads(model: Any) -> None:
    """Give a small model one thread. Its steps are so short that more would mostly wait."""
    import torch

    small = sum(weight.numel() for weight in model.parameters()) < _SMALL_MODEL
    if small and not model.is_int8 and "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(1)  # a second thread doubles a small model's slowest answers
