"""This module ends a request early: when its client leaves, or when the server stops."""

import asyncio
import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.status import WS_1012_SERVICE_RESTART
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kibitz.serve import limits
from kibitz.serve.guard import error_response

_STOPPING = "the server is stopping; try again when it is back"
_POLL_SECONDS = 0.02


@dataclass
class OpenRequests:
    """OpenRequests holds the HTTP requests and the WebSockets that are being served."""

    requests: set["_Request"] = field(default_factory=set)
    stopping: bool = False

    async def finish(self, is_hurried: Callable[[], bool]) -> None:
        """Refuse new requests, give the open ones a few seconds, and then refuse those too."""
        self.stopping, deadline = True, time.monotonic() + limits.STOP_SECONDS
        while self.requests and time.monotonic() < deadline and not is_hurried():
            for request in self.requests:
                if request.is_socket and request.is_waiting_for_client:
                    request.task.cancel()
            await asyncio.sleep(_POLL_SECONDS)
        if late := [request.task for request in self.requests if request.task.cancel()]:
            await asyncio.wait(late, timeout=1)


@dataclass
class RequestLifetime:
    """This ASGI middleware cancels a request that must end, which takes its work off the queue."""

    app: ASGIApp
    open_requests: OpenRequests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request = _Request(scope, receive, send)
        if self.open_requests.stopping:
            return await request.refuse()
        self.open_requests.requests.add(request)
        reader = asyncio.create_task(request.read_ahead(self.open_requests))
        try:
            await self.app(scope, request.receive, request.send)
        except asyncio.CancelledError:
            await request.refuse()
        finally:
            reader.cancel()
            self.open_requests.requests.remove(request)


class _Request:
    """This is one request or socket. It stands between uvicorn and the route, and follows both."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        task = asyncio.current_task()
        assert task
        self.task, self.is_socket = task, scope["type"] == "websocket"
        self._scope, self._receive, self._send = scope, receive, send
        self._inbox: asyncio.Queue[Message] = asyncio.Queue()
        self._unread_bytes, self._was_read = 0, asyncio.Event()
        self._is_receiving = self._has_begun = self._is_over = False

    @property
    def is_waiting_for_client(self) -> bool:
        return self._is_receiving and self._inbox.empty()

    async def read_ahead(self, open_requests: OpenRequests) -> None:
        """Read on while the route works, up to a limit, beyond which the client must wait.

        Only reading gets to a client's pings, and tells that it has left.
        """
        while not (message := await self._receive())["type"].endswith(".disconnect"):
            if not (self.is_socket and open_requests.stopping):
                self._inbox.put_nowait(message)
                self._unread_bytes += _size(message)
            while self._unread_bytes > limits.MAX_UNREAD:
                self._was_read.clear()
                await self._was_read.wait()
        if not self._is_over:
            self._is_over = True
            self.task.cancel()

    async def receive(self) -> Message:
        self._is_receiving = True
        try:
            message = await self._inbox.get()
        finally:
            self._is_receiving = False
        self._unread_bytes -= _size(message)
        self._was_read.set()
        return message

    async def send(self, message: Message) -> None:
        ends_body = message["type"] == "http.response.body" and not message.get("more_body")
        self._has_begun = True
        self._is_over |= ends_body or message["type"] == "websocket.close"
        await self._send(message)

    async def refuse(self) -> None:
        """Tell the client that the server is stopping, unless it has left or has its answer."""
        if self._is_over:
            return
        with suppress(OSError, asyncio.CancelledError):  # it may leave, or never read
            if self.is_socket:
                if not self._has_begun:
                    await self.send({"type": "websocket.accept"})
                error = json.dumps({"type": "error", "status": 503, "detail": _STOPPING})
                await self.send({"type": "websocket.send", "text": error})
                await self.send({"type": "websocket.close", "code": WS_1012_SERVICE_RESTART})
            elif not self._has_begun:
                await error_response(503, _STOPPING)(self._scope, self.receive, self.send)


def _size(message: Message) -> int:
    """Return the memory that a message takes, which is not nothing even if it is empty."""
    return sys.getsizeof(message) + sum(map(sys.getsizeof, message.values()))
