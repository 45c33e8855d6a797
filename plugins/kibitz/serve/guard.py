"""This module checks a request before any route sees it: who sent it, and how large it is."""

import asyncio
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from hmac import compare_digest
from ipaddress import ip_address

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kibitz.errors import KibitzError
from kibitz.serve.limits import MAX_BODY, MAX_FILE_BODY

_PUBLIC_PATHS = ("/", "/health", "/openapi.json")
_DRAIN_SECONDS = 2
_ORIGIN = re.compile(r"([a-z][a-z\d+.-]*://(?:[a-z\d_.-]+|\[[a-f\d:]+\]))(:\d{1,5})?/?", re.ASCII)
_USUAL_PORTS = {"http": ":80", "https": ":443"}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1", "Connection": "close"},
}


@dataclass(frozen=True)
class Access:
    """Access says who may call the server."""

    token: str | None = None
    local: bool = True  # whether the server listens on loopback alone
    origins: tuple[str, ...] = ()  # the other sites whose pages may call it, by `parse_origin`


@dataclass
class RequestGuard:
    """This ASGI middleware refuses callers that are not allowed, and bodies that are too large."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        connection = HTTPConnection(scope)
        check = self._check_token if self.access.token else self._check_origin
        refusal = check(connection)
        if scope["type"] == "websocket":
            if refusal:
                return await send({"type": "websocket.close", "code": 1008})
            return await self.app(scope, receive, send)
        if refusal:
            return await refusal(scope, receive, send)
        return await self.app(scope, _with_body_limit(connection, receive), send)

    def _check_token(self, connection: HTTPConnection) -> Response | None:
        path = connection.scope["path"]
        if path in _PUBLIC_PATHS or path.startswith("/static/"):
            return None
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            # A browser cannot set a header on a WebSocket, so the URL carries the token.
            is_socket = connection.scope["type"] == "websocket"
            given = connection.query_params.get("token", "") if is_socket else ""
        if compare_digest(given.encode(), str(self.access.token).encode()):
            return None
        detail = "the token is missing or wrong; send Authorization: Bearer TOKEN"
        return error_response(401, detail)

    def _check_origin(self, connection: HTTPConnection) -> Response | None:
        """Refuse other sites. With no token, any page that the user visits could call a local
        server: directly, or by pointing its own name at 127.0.0.1 (DNS rebinding)."""
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        if self.access.local and not is_loopback(name):
            return error_response(403, "call this server as localhost, or start it with --token")
        if origin is None or origin.partition("://")[2].lower() == host.lower():
            return None
        if origin in self.access.origins:
            return None
        return error_response(403, "pages of this site may not call the server; see --allow-origin")


def parse_origin(text: str, has_token: bool) -> str:
    """Return a value of `--allow-origin` as a browser spells it, or refuse it."""
    if text == "*":
        if has_token:
            return text
        raise KibitzError("--allow-origin '*' lets every site in, so it needs a --token")
    if not (parts := _ORIGIN.fullmatch(text.lower())):
        raise KibitzError(
            "--allow-origin is a site with no path, such as https://example.com or "
            f"http://localhost:5173, not {text!r}"
        )
    is_usual = parts[2] in (None, _USUAL_PORTS.get(parts[1].partition(":")[0]))
    return parts[1] if is_usual else parts[1] + parts[2]


def error_response(status: int, detail: str) -> Response:
    body = json.dumps({"detail": detail})  # ASCII, as `detail` may quote a client's lone surrogate
    return Response(body, status, _HEADERS.get(status), "application/json")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _with_body_limit(connection: HTTPConnection, receive: Receive) -> Receive:
    limit = MAX_FILE_BODY if connection.scope["path"].startswith("/player/") else MAX_BODY
    declared, received = int(connection.headers.get("content-length", 0)), 0

    async def drain() -> None:
        while (await receive()).get("more_body"):
            pass

    async def limited_receive() -> Message:
        nonlocal received
        message: Message = {"more_body": True}
        if declared <= limit:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        # Many clients send the whole body before they read, and would see a reset, not the error.
        if message.get("more_body"):
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(drain(), _DRAIN_SECONDS)
        raise HTTPException(413, f"the body may have {limit // 2**20} MiB at most")

    return limited_receive
