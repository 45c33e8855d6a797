"""This module assembles the web application, and runs it on a socket with uvicorn."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from kibitz.errors import KibitzError
from kibitz.inference.front import Front
from kibitz.serve import live, player, routes
from kibitz.serve.guard import Access, RequestGuard, error_response
from kibitz.serve.lifetime import OpenRequests, RequestLifetime
from kibitz.serve.limits import MAX_BODY, QUEUE_SIZE
from kibitz.serve.schemas import describe, status_of
from kibitz.serve.service import FrameFeaturizer, Service
from kibitz.serve.worker import BusyError, Worker


def build_app(
    model: Front,
    access: Access | None = None,
    *,
    queue: int = QUEUE_SIZE,
    frame_encoder: str | None = None,
    **options: Any,
) -> FastAPI:
    """Build the application that serves `model`. At most `queue` requests wait for it.

    The `options`, such as `block_words` and `allow`, hold for every request.
    """
    access, featurizer = access or Access(), FrameFeaturizer(model, frame_encoder)
    model.pipeline.model.warm_up()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        # After a second Ctrl-C, this is cancelled instead of ended.
        with Worker(model, queue) as worker, suppress(asyncio.CancelledError):
            app.state.service = Service(model, worker, featurizer, options, bool(access.token))
            yield

    app = FastAPI(
        title="Kibitz",
        version=version("kibitz"),
        description="Generated comments and replies. A live stream's WebSocket is at /v1/live.",
        lifespan=lifespan,
        docs_url=None,  # both pages would load their scripts from the internet
        redoc_url=None,
    )
    for router in (routes.router, live.router, player.router):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=player.STATIC))
    app.add_middleware(RequestGuard, access)
    app.state.open_requests, app.state.started = OpenRequests(), time.time()
    app.add_middleware(RequestLifetime, app.state.open_requests)
    if access.origins:  # this comes last, and so outermost, so that a page can read refusals too
        app.add_middleware(
            CORSMiddleware,
            allow_origins=access.origins,
            allow_methods=("GET", "POST"),
            allow_headers=("Authorization",),
            expose_headers=("Retry-After",),
        )
    for kind in (KibitzError, BusyError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _handle_error)
    return app


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return error_response(422, describe(error.errors()))
    if not isinstance(error, HTTPException):
        return error_response(status_of(error), str(error))
    if error.status_code == 400:  # FastAPI raises this when its JSON parser gives up
        return error_response(422, "the body is not JSON in UTF-8, or is nested too deeply")
    answer = error_response(error.status_code, error.detail)
    answer.headers.update(error.headers or {})
    return answer


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Port 0 takes any free port."""
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = addresses[0]
        bound = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise KibitzError(
            f"cannot listen on {host}, port {port} ({error}); try another --host or --port"
        ) from error
    # Nagle's algorithm delays each answer by 40 ms. asyncio turns it off only if `protocol` is TCP.
    return socket.socket(family, kind, protocol, bound.detach())


def base_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


class _Server(uvicorn.Server):
    """This server ends its requests itself. uvicorn would cut them off, each with a traceback."""

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        assert isinstance(self.config.app, FastAPI)
        await self.config.app.state.open_requests.finish(is_hurried=lambda: self.force_exit)
        await super().shutdown(sockets)


def build_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,  # its own would close every logging handler of the process
        log_level="warning",  # lower levels log URLs, and a WebSocket's URL holds the token
        ws_max_size=MAX_BODY,
        ws_ping_timeout=None,  # a pong waits behind all that its client has sent ahead
        ws_per_message_deflate=False,  # one read could unpack to a thousand times its size
        timeout_graceful_shutdown=5,
    )
    return _Server(config)
