"""The one thread that touches the model. Prompts that wait for it together share a batch."""

import asyncio
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from kibitz.inference.suggestion import Prompt, Suggestion
from kibitz.inference.writer import Writer
from kibitz.serve import limits

Result = TypeVar("Result")


class BusyError(Exception):
    """The queue is full."""


@dataclass
class _Job:
    run: Callable[[], Any]
    makes_prompt: bool
    answer: Future[Any] = field(default_factory=Future)


class Worker:
    def __init__(self, writer: Writer, room: int = limits.QUEUE) -> None:
        self._writer = writer
        self._jobs: queue.Queue[_Job | None] = queue.Queue(room)
        self._thread = threading.Thread(target=self._work, name="model", daemon=True)

    def __enter__(self) -> "Worker":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._jobs.put(None)
        self._thread.join()

    async def call(self, run: Callable[[], Result]) -> Result:
        return await self._submit(_Job(run, makes_prompt=False))

    async def write(self, prompt: Callable[[], Prompt]) -> list[Suggestion]:
        """`prompt` is called on the worker too, since it tokenizes and may encode pictures."""
        return await self._submit(_Job(prompt, makes_prompt=True))

    def _submit(self, job: _Job) -> asyncio.Future[Any]:
        try:
            self._jobs.put_nowait(job)
        except queue.Full:
            raise BusyError("the queue is full; try again shortly") from None
        return asyncio.wrap_future(job.answer)

    def _work(self) -> None:
        while True:
            jobs = [self._jobs.get()]
            while len(jobs) < limits.BATCH and not self._jobs.empty():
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
                    self._writer.generator(replace(result.options, seed=None))  # may refuse them
                    batch.append((job, result))
                else:
                    job.answer.set_result(result)
            except Exception as error:
                job.answer.set_exception(error)
        if batch:
            self._answer(batch)

    def _answer(self, batch: list[tuple[_Job, Prompt]]) -> None:
        try:
            written = self._writer.write([prompt for _, prompt in batch])
        except Exception as error:
            if len(batch) == 1:
                batch[0][0].answer.set_exception(error)
            else:  # so that only the request at fault fails
                for alone in batch:
                    self._answer([alone])
        else:
            for (job, _), suggestions in zip(batch, written, strict=True):
                job.answer.set_result(suggestions)
