"""This module runs the model on one thread, with a queue of the requests that wait for it."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kibitz.inference.front import Front
from kibitz.pipeline import Answer, Prompt
from kibitz.serve.limits import MAX_BATCH, QUEUE_SIZE

Result = TypeVar("Result")


class BusyError(Exception):
    """A request raises this when the worker's queue is full."""


@dataclass(eq=False)
class _Job:
    run: Callable[[], Any]
    makes_prompt: bool
    answer: Future[Any] = field(default_factory=Future)  # its request may cancel it at any time

    def finish(self, result: Any) -> None:
        with suppress(InvalidStateError):
            if isinstance(result, Exception):
                self.answer.set_exception(result)
            else:
                self.answer.set_result(result)


class Worker:
    """A Worker is the one thread that runs the model. Prompts that wait together share a batch."""

    def __init__(self, model: Front, queue_size: int = QUEUE_SIZE) -> None:
        self._model, self._queue_size = model, queue_size
        self._jobs: deque[_Job] = deque()
        self._changed, self._is_closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._loop, name="model", daemon=True)

    def __enter__(self) -> "Worker":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    async def call(self, run: Callable[[], Result]) -> Result:
        return await self._submit(_Job(run, makes_prompt=False))

    async def write(self, prompt: Callable[[], Prompt]) -> Answer:
        """Answer `prompt()`. The thread calls it too, as it tokenizes and may encode pictures."""
        return await self._submit(_Job(prompt, makes_prompt=True))

    async def _submit(self, job: _Job) -> Any:
        with self._changed:
            if len(self._jobs) >= self._queue_size:
                raise BusyError("the queue is full; try again shortly")
            self._jobs.append(job)
            self._changed.notify()
        try:
            return await asyncio.wrap_future(job.answer)
        finally:
            with self._changed, suppress(ValueError):  # a cancelled job gives up its place
                self._jobs.remove(job)

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._jobs or self._is_closed)
                if self._is_closed:
                    return
                jobs = [self._jobs.popleft() for _ in range(min(len(self._jobs), MAX_BATCH))]
            self._run(jobs)

    def _run(self, jobs: list[_Job]) -> None:
        batch = []
        for job in jobs:
            if job.answer.cancelled():
                continue
            try:
                result = job.run()
                if job.makes_prompt:
                    self._model.pipeline.settle(result.options)
                    batch.append((job, result))
                else:
                    job.finish(result)
            except Exception as error:
                job.finish(error)
        self._write_batch(batch)

    def _write_batch(self, batch: list[tuple[_Job, Prompt]]) -> None:
        if not (batch := [(job, prompt) for job, prompt in batch if not job.answer.cancelled()]):
            return
        try:
            written = self._model.write([prompt for _, prompt in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][0].finish(error)
            else:  # retry one by one, so that only the request at fault fails
                for alone in batch:
                    self._write_batch([alone])
        else:
            for (job, _), answer in zip(batch, written, strict=True):
                job.finish(answer)
