"""The socket, and uvicorn on it."""

import socket
from typing import Any

import uvicorn

from kibitz.errors import KibitzError
from kibitz.serve.limits import MAX_BODY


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
