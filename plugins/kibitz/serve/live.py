"""The WebSocket of a live stream: viewers' comments and frames in, suggestions out."""

import json
import math
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status
from pydantic import TypeAdapter, ValidationError

from kibitz.errors import KibitzError
from kibitz.formats import Comment
from kibitz.inference.commenter import Forecast, Track
from kibitz.inference.suggestion import Prompt
from kibitz.serve import limits, schemas
from kibitz.serve.service import Served, Service
from kibitz.serve.worker import BusyError

_MESSAGE: TypeAdapter[schemas.Message] = TypeAdapter(schemas.Message)

router = APIRouter()


@router.websocket("/v1/live")
async def live(socket: WebSocket, service: Served) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            stream = await service.worker.call(lambda: _Stream(service))
        except (KibitzError, BusyError) as error:
            await socket.send_text(json.dumps(_problem(error)))
            await socket.close(status.WS_1008_POLICY_VIOLATION)
            return
        while (event := await socket.receive())["type"] == "websocket.receive":
            try:
                message = _MESSAGE.validate_json(event.get("text") or event.get("bytes") or "")
                answer = await stream.take(message)
            except (ValidationError, KibitzError, BusyError) as error:
                answer = _problem(error)
            if answer:
                await socket.send_text(json.dumps(answer))


def _problem(error: Exception) -> dict[str, Any]:
    detail = schemas.describe(error.errors()) if isinstance(error, ValidationError) else str(error)
    code = 429 if isinstance(error, BusyError) else 422
    return {"type": "error", "status": code, "detail": detail}


class _Stream:
    """The client keeps the clock, so a stream can run ahead of a video, or wait with it."""

    def __init__(self, service: Service) -> None:
        self._service, self._commenter = service, service.commenter
        self._track = Track(self._commenter, block_words=service.block_words)
        # The track forgets only when it is prompted, so comments wait here, where room is bounded.
        self._unheard: deque[Comment] = deque(maxlen=limits.MAX_CONTEXT)
        self._frames: deque[np.ndarray] = deque(maxlen=service.pictures.seen)
        self._latest: deque[Comment] = deque(maxlen=self._commenter.task.window.comments)
        self._second = -1

    async def take(self, message: schemas.Message) -> dict[str, Any] | None:
        worker = self._service.worker
        if isinstance(message, schemas.Tick):
            return await self._tick(math.ceil(message.time))
        if isinstance(message, schemas.Heard):
            self._unheard.append(Comment(message.time, message.text))
        elif isinstance(message, schemas.Seen):
            await worker.call(lambda: self._see(message))
        else:
            await worker.call(lambda: self._adopt(message))
        return None

    def _see(self, seen: schemas.Seen) -> None:
        features = self._service.pictures.features([seen.frame])
        assert features is not None
        self._frames.extend(features)

    def _adopt(self, settings: schemas.Settings) -> None:
        options = self._service.options(settings)
        checked = Track(self._commenter, settings.every, settings.density, **options)
        track = self._track  # which keeps what it has heard and said
        track.every, track.density, track.options = checked.every, checked.density, checked.options

    async def _tick(self, second: int) -> dict[str, Any]:
        if second <= self._second:
            raise KibitzError(
                f"a tick must come after the last, at {self._second} s; to go back, connect again"
            )
        forecast, prompt = await self._service.worker.call(lambda: self._moment(second))
        self._second, comments = second, []
        if prompt:
            written = await self._service.worker.write(lambda: prompt)
            comments = [
                {"time": placed.time}
                | schemas.Generated.model_validate(each, from_attributes=True).model_dump()
                for placed, each in zip(self._track.place(prompt, written), written, strict=True)
            ]
        expected = {"sentiments": forecast.sentiments, "density": forecast.density}
        return {"type": "comments", "time": second, "comments": comments, "forecast": expected}

    def _moment(self, second: int) -> tuple[Forecast, Prompt | None]:
        for comment in [self._unheard.popleft() for _ in range(len(self._unheard))]:
            if comment.time < second:
                self._track.hear(comment)
                self._latest.append(comment)
            else:
                self._unheard.append(comment)
        frames = np.stack(self._frames) if self._frames else None
        # The forecast is of the viewers alone, and a moment at which the track is silent has one.
        moment = self._commenter.prompt(
            [comment.text for comment in self._latest],
            frames,
            ages=[second - int(comment.time) for comment in self._latest],
            second=second,
        )
        return self._commenter.forecast([moment])[0], self._track.prompt(second, frames)
