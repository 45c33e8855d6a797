"""This module holds what the routes share: the model, its thread, and its frame encoder."""

import asyncio
import base64
import io
import logging
import queue
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import Depends
from PIL import Image, ImageOps
from starlette.requests import HTTPConnection

from kibitz.errors import KibitzError
from kibitz.inference import Commenter, Replier
from kibitz.inference.suggestion import Prompt, Suggestion
from kibitz.inference.writer import Writer
from kibitz.media import FrameEncoder, load_encoder
from kibitz.serve.limits import MAX_BATCH, MAX_PIXELS, QUEUE_SIZE
from kibitz.serve.schemas import Style

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


@dataclass(frozen=True)
class Service:
    """A Service gives each route the loaded model and the server's settings."""

    writer: Writer
    worker: "Worker"
    featurizer: "FrameFeaturizer"
    block_words: Collection[str]
    has_token: bool

    @property
    def commenter(self) -> Commenter:
        if not isinstance(self.writer, Commenter):
            raise KibitzError("this model replies to posts; use POST /v1/replies")
        return self.writer

    @property
    def replier(self) -> Replier:
        if not isinstance(self.writer, Replier):
            raise KibitzError("this model comments on videos; use POST /v1/comments")
        return self.writer

    def options(self, style: Style) -> dict[str, Any]:
        return style.options() | {"block_words": self.block_words}


async def _service(connection: HTTPConnection) -> Service:
    return connection.app.state.service


ServiceDependency = Annotated[Service, Depends(_service)]


class BusyError(Exception):
    """A request raises this when the worker's queue is full."""


@dataclass
class _Job:
    run: Callable[[], Any]
    makes_prompt: bool
    answer: Future[Any] = field(default_factory=Future)


class Worker:
    """A Worker is the one thread that runs the model. Prompts that wait together share a batch."""

    def __init__(self, writer: Writer, queue_size: int = QUEUE_SIZE) -> None:
        self._writer = writer
        self._jobs: queue.Queue[_Job | None] = queue.Queue(queue_size)
        self._thread = threading.Thread(target=self._loop, name="model", daemon=True)

    def __enter__(self) -> "Worker":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._jobs.put(None)
        self._thread.join()

    async def call(self, run: Callable[[], Result]) -> Result:
        return await self._submit(_Job(run, makes_prompt=False))

    async def write(self, prompt: Callable[[], Prompt]) -> list[Suggestion]:
        """Answer `prompt()`. The thread calls it too, as it tokenizes and may encode pictures."""
        return await self._submit(_Job(prompt, makes_prompt=True))

    def _submit(self, job: _Job) -> asyncio.Future[Any]:
        try:
            self._jobs.put_nowait(job)
        except queue.Full:
            raise BusyError("the queue is full; try again shortly") from None
        return asyncio.wrap_future(job.answer)

    def _loop(self) -> None:
        while True:
            jobs = [self._jobs.get()]
            while len(jobs) < MAX_BATCH and not self._jobs.empty():
                jobs.append(self._jobs.get())
            self._run([job for job in jobs if job and job.answer.set_running_or_notify_cancel()])
            if None in jobs:
                return

    def _run(self, jobs: list[_Job]) -> None:
        batch = []
        for job in jobs:
            try:
                result = job.run()
                if job.makes_prompt:
                    self._writer.check_options(result.options)
                    batch.append((job, result))
                else:
                    job.answer.set_result(result)
            except Exception as error:
                job.answer.set_exception(error)
        if batch:
            self._write_batch(batch)

    def _write_batch(self, batch: list[tuple[_Job, Prompt]]) -> None:
        try:
            written = self._writer.write([prompt for _, prompt in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][0].answer.set_exception(error)
            else:  # retry one by one, so that only the request at fault fails
                for alone in batch:
                    self._write_batch([alone])
        else:
            for (job, _), suggestions in zip(batch, written, strict=True):
                job.answer.set_result(suggestions)


class FrameFeaturizer:
    """A FrameFeaturizer turns a request's pictures into the features that the model reads."""

    def __init__(self, writer: Writer, frame_encoder: str | None = None) -> None:
        self.max_frames, self._width = writer.task.dimensions.frames, writer.task.profile.frame_dim
        self.encoder: FrameEncoder | None = None
        try:
            if self.max_frames:
                self.encoder = load_encoder(writer.task.profile.encoder_name(frame_encoder))
        except KibitzError as error:
            if frame_encoder:
                raise
            logger.warning("Serving without pictures: %s", error)

    def features(self, frames: Sequence[str | list[float]] | None) -> np.ndarray | None:
        """Return [frames, features], or None if there are no frames."""
        if not frames:
            return None
        if not self.max_frames:
            raise KibitzError("this model was trained without frames or images; leave them out")
        rows = [self._encode(frame) if isinstance(frame, str) else frame for frame in frames]
        if any(len(row) != self._width for row in rows):
            raise KibitzError(f"the model takes {self._width} features a frame")
        return np.array(rows, np.float16)

    def _encode(self, picture: str) -> np.ndarray:
        if self.encoder is None:
            raise KibitzError(
                f"this server has no frame encoder; send {self._width} features a frame, or none"
            )
        return self.encoder.encode(_decode_picture(picture, self.encoder.side)[None])[0]


def _decode_picture(picture: str, side: int) -> np.ndarray:
    """Decode and resize a picture. Pillow, unlike FFmpeg, tells the size before it decodes."""
    try:
        content = base64.b64decode(picture.rpartition(",")[2])  # with or without `data:...,`
        image = Image.open(io.BytesIO(content), formats=("JPEG", "PNG", "WEBP"))
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        upright = ImageOps.exif_transpose(image).convert("RGB")
        return np.asarray(upright.resize((side, side), Image.Resampling.BOX))
    except Image.DecompressionBombError as error:
        raise KibitzError(f"a picture may have {MAX_PIXELS:,} pixels at most") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise KibitzError("a picture must be a whole JPEG, PNG or WebP file, in base64") from error
