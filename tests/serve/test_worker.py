import asyncio
import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial

import pytest

from kibitz.errors import KibitzError
from kibitz.serve.worker import Worker
from tests.serve.servers import CONTEXT, serving, wait_until


def together(commenter, options):
    """Return the answers to prompts that were all queued before the worker started."""

    async def ask():
        worker = Worker(commenter)
        answers = asyncio.gather(
            *(worker.write(partial(commenter.prompt, CONTEXT, **each)) for each in options),
            return_exceptions=True,
        )
        await asyncio.sleep(0)
        with worker:
            return await answers

    return asyncio.run(ask())


@pytest.fixture
def batches(commenter, monkeypatch):
    sizes, write = [], commenter.write
    monkeypatch.setattr(commenter, "write", lambda each: sizes.append(len(each)) or write(each))
    return sizes


def test_waiting_prompts_share_a_batch_and_get_their_own_comments(commenter, batches):
    options = [{"seed": seed, "n": 3} for seed in range(4)]
    *good, bad = together(commenter, [*options, {"sentiment": "furious"}])
    assert batches == [4] and isinstance(bad, KibitzError)
    for found, each in zip(good, options, strict=True):
        assert [s.text for s in found] == [s.text for s in commenter.suggest(CONTEXT, **each)]


def test_a_failure_while_writing_spares_the_rest_of_the_batch(commenter):
    bad, good = together(commenter, [{"sentiment": "reference"}, {}])
    assert isinstance(bad, KibitzError) and len(good) == 1


def test_a_full_queue_answers_429_and_recovers(commenter, gate):
    gate.close()
    with serving(commenter, queue=2) as server, ThreadPoolExecutor(4) as pool:
        ask = partial(pool.submit, server.send, "/v1/comments", b"{}")
        requests = [ask()]
        wait_until(lambda: gate.is_holding)
        requests += [ask() for _ in range(3)]
        status, answer = next(as_completed(requests)).result()
        server.call("/health")
        with server.live() as socket:
            refusal = json.loads(socket.recv())
        gate.open()
        assert status == refusal["status"] == 429 and b"queue is full" in answer
        assert sorted(each.result()[0] for each in requests) == [200, 200, 200, 429]
        server.call("/v1/comments", {})
