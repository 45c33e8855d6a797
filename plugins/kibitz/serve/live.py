"""This module serves the WebSocket that suggests comments for a live stream."""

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
from kibitz.inference.track import Track
from kibitz.media.scenes import Scenes
from kibitz.media.speech import Line
from kibitz.pipeline import Answer, Prompt
from kibitz.pipeline.abilities import Forecast
from kibitz.serve import limits, schemas
from kibitz.serve.service import Service, ServiceDependency
from kibitz.serve.worker import BusyError

_MESSAGE: TypeAdapter[schemas.Message] = TypeAdapter(schemas.Message)

router = APIRouter()


@router.websocket("/v1/live")
async def live(socket: WebSocket, service: ServiceDependency) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            stream = await service.worker.call(lambda: _Stream(service))
        except (KibitzError, BusyError) as error:
            await socket.send_text(json.dumps(_error_message(error)))
            await socket.close(status.WS_1008_POLICY_VIOLATION)
            return
        while True:  # `RequestLifetime` cancels this when the client leaves
            event = await socket.receive()
            try:
                message = _MESSAGE.validate_json(event.get("text") or event.get("bytes") or "")
                answer = await stream.handle(message)
            except (ValidationError, KibitzError, BusyError) as error:
                answer = _error_message(error)
            if answer:
                await socket.send_text(json.dumps(answer))


def _error_message(error: Exception) -> dict[str, Any]:
    detail = schemas.describe(error.errors()) if isinstance(error, ValidationError) else str(error)
    return {"type": "error", "status": schemas.status_of(error), "detail": detail}


class _Stream:
    """This is one client's stream. The client keeps the clock, so it can run ahead or pause."""

    def __init__(self, service: Service) -> None:
        self._service, self._commenter = service, service.commenter
        self._track = Track(self._commenter.pipeline, **service.fixed_options)
        # A track drops old comments only at a tick, so new ones wait in this bounded queue.
        self._pending: deque[Comment] = deque(maxlen=limits.MAX_CONTEXT)
        self._frames: deque[np.ndarray] = deque(maxlen=service.featurizer.max_frames)
        self._scenes = Scenes()
        self._got_speech = self._got_frames = self._got_comments = False
        self._text_warnings: list[str] = []  # the first, since their figures change at each tick
        self._second = -1

    async def handle(self, message: schemas.Message) -> dict[str, Any] | None:
        worker = self._service.worker
        if isinstance(message, schemas.Tick):
            return await self._tick(math.ceil(message.time))
        if isinstance(message, schemas.LiveComment):
            self._got_comments = True
            self._pending.append(Comment(message.time, message.text))
        elif isinstance(message, schemas.LiveSpeech):
            self._got_speech = True
            if self._commenter.reads_speech:
                self._add_speech(Line(message.time, message.text, message.end))
        elif isinstance(message, schemas.LiveFrame):
            self._got_frames = True
            if self._service.featurizer.max_frames:
                await worker.call(lambda: self._add_frame(message))
        else:
            await worker.call(lambda: self._apply_settings(message))
        return None

    def _add_speech(self, line: Line) -> None:
        if self._track.lines_held >= limits.MAX_LINES:
            raise KibitzError(
                f"a stream holds {limits.MAX_LINES:,} lines of speech; send a tick that passes some"
            )
        self._track.add_speech(line)

    def _add_frame(self, message: schemas.LiveFrame) -> None:
        if self._service.featurizer.repeats_scene(
            message.frame, self._scenes, max(self._second, 0)
        ):
            self._frames.extend(list(self._frames)[-1:])
            return
        features = self._service.featurizer.features([message.frame])
        assert features is not None
        self._frames.extend(features)

    def _apply_settings(self, settings: schemas.LiveSettings) -> None:
        self._track.configure(settings.every, settings.density, **self._service.options(settings))

    async def _tick(self, second: int) -> dict[str, Any]:
        if second <= self._second:
            raise KibitzError(
                f"a tick must come after the last, at {self._second} s; to go back, connect again"
            )
        forecast, prompt = await self._service.worker.call(lambda: self._prepare_tick(second))
        self._second, comments, written = second, [], Answer()
        if prompt:
            written = await self._service.worker.write(lambda: prompt)
            comments = [
                {"time": placed.time}
                | schemas.Generated.model_validate(schemas.marked(each)).model_dump()
                for placed, each in zip(self._track.place(prompt, written), written, strict=True)
            ]
        expected = {"sentiments": forecast.sentiments, "density": forecast.density}
        answer = {"type": "comments", "time": second, "comments": comments, "forecast": expected}
        given = (self._got_speech, self._got_frames, self._got_comments)
        ignored = self._commenter.ignored_options(self._track.options) + self._text_warnings
        return answer | written.remarks(*self._commenter.ignored_inputs(*given), *ignored)

    def _prepare_tick(self, second: int) -> tuple[Forecast, Prompt | None]:
        for comment in [self._pending.popleft() for _ in range(len(self._pending))]:
            if comment.time < second:
                self._track.add_viewer_comment(comment)
            else:
                self._pending.append(comment)
        kind = object if self._service.featurizer.takes_jpeg else None
        frames = np.array(self._frames, kind) if self._frames else None
        forecast, prompt = self._track.forecast_and_prompt(second, frames)
        if prompt and not (self._text_warnings or self._track.uses_own_context):
            self._text_warnings = self._service.text_warnings(prompt)
        return forecast, prompt
