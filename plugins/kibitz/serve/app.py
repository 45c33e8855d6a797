"""This module assembles the web application, and runs it on a socket with uvicorn."""

import socket
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from kibitz.errors import KibitzError
from kibitz.inference.writer import Writer
from kibitz.serve import api, limits, live, player
from kibitz.serve.guard import Access, RequestGuard, problem
from kibitz.serve.limits import MAX_BODY
from kibitz.serve.schemas import describe
from kibitz.serve.service import Pictures, Service
from kibitz.serve.worker import BusyError, Worker


def build_app(
    writer: Writer,
    access: Access | None = None,
    *,
    queue: int = limits.QUEUE,
    block_words: Collection[str] = (),
    frame_encoder: str | None = None,
) -> FastAPI:
    access, pictures = access or Access(), Pictures(writer, frame_encoder)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        writer.task.profile.vocabulary.encode("热身")  # jieba takes a second over its first text
        with Worker(writer, queue) as worker:
            app.state.service = Service(writer, worker, pictures, block_words, bool(access.token))
            yield

    app = FastAPI(
        title="Kibitz",
        version=version("kibitz"),
        description="Generated comments and replies. A live stream's WebSocket is at /v1/live.",
        lifespan=lifespan,
        docs_url=None,  # both pages would load their scripts from the internet
        redoc_url=None,
    )
    for module in (api, live, player):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=player.STATIC))
    app.add_middleware(RequestGuard, access)
    for kind in (KibitzError, BusyError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _answer)
    return app


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return problem(422, describe(error.errors()))
    if not isinstance(error, HTTPException):
        return problem(429 if isinstance(error, BusyError) else 422, str(error))
    if error.status_code == 400:  # FastAPI's word for a body that its JSON parser gave up on
        return problem(422, "the body is not JSON in UTF-8, or is nested too deeply")
    answer = problem(error.status_code, error.detail)
    answer.headers.update(error.headers or {})
    return answer


def listen(host: str, port: int) -> socket.socket:
    """Port 0 takes any free one."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        bound = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise KibitzError(
            f"cannot listen on {host}, port {port} ({error}); try another --host or --port"
        ) from error
    # asyncio turns Nagle's delay, 40 ms an answer, off only for a socket that names TCP.
    return socket.socket(family, kind, protocol, bound.detach())


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def server(app: Any) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_level="warning",  # the lines below it show URLs, and a WebSocket's holds the token
        ws_max_size=MAX_BODY,
        timeout_graceful_shutdown=5,
    )
    return uvicorn.Server(config)
