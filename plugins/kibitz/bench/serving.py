"""The real server, under one client and under many."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from kibitz.corpus import moments
from kibitz.errors import KibitzError

_CLIENTS = 32
_CONTEXT = 40  # comments
_JSON = {"Content-Type": "application/json"}
_ALONE, _WARM_UP = 1 / 3, 1 / 6  # of the time under load
_PAUSE = 0.05  # seconds after a refusal
_MEMORY_READINGS = 12  # after the first
_NO_ANSWER = 0  # in place of a status

Result = tuple[int, float]  # a request's status, and its seconds


def measure_serving(model: Path, seconds: float = 60) -> dict[str, Any]:
    """Each request asks for five comments, on the last answers as its context, with no frames."""
    with _server(model) as (process, address):
        with closing(HTTPConnection(address)) as connection:
            connection.request("GET", "/health")
            live = json.load(connection.getresponse())["task"] == moments.TASK
        _crowd(process, address, live, seconds * _WARM_UP)
        alone = _client(address, live, seconds * _ALONE)
        if any(status != HTTPStatus.OK for status, _ in alone):
            raise KibitzError(f"the server failed a lone client; can {model} write comments?")
        return {
            "one_client": {"requests": len(alone), **_latency(alone)},
            "crowd": _crowd(process, address, live, seconds),
        }


@contextmanager
def _server(model: Path) -> Iterator[tuple[int, str]]:
    """Its process id, and its host and port."""
    command = [sys.executable, "-m", "kibitz", "serve", str(model), "--port", "0"]
    open_to_all = {name: value for name, value in os.environ.items() if name != "KIBITZ_TOKEN"}
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=open_to_all)
    try:
        assert process.stderr
        line = ""
        for line in process.stderr:
            if line.startswith("serving at "):
                break
        else:
            raise KibitzError(f"the server did not start: {line.strip().removeprefix('error: ')}")
        # A full pipe would stall the server.
        threading.Thread(target=sys.stderr.writelines, args=[process.stderr], daemon=True).start()
        yield process.pid, urlsplit(line.split()[-1]).netloc
    finally:
        process.terminate()
        process.wait()


def _crowd(process: int, address: str, live: bool, seconds: float) -> dict[str, Any]:
    start, memory = time.perf_counter(), [{"second": 0.0, "megabytes": _megabytes(process)}]
    with ThreadPoolExecutor(_CLIENTS) as pool:
        clients = [pool.submit(_client, address, live, seconds) for _ in range(_CLIENTS)]
        running = True
        while running:
            running = bool(wait(clients, seconds / _MEMORY_READINGS).not_done)
            elapsed = time.perf_counter() - start
            memory.append({"second": round(elapsed, 1), "megabytes": _megabytes(process)})
    results = [result for client in clients for result in client.result()]
    statuses = Counter("no answer" if code == _NO_ANSWER else str(code) for code, _ in results)
    return {
        "clients": _CLIENTS,
        "statuses": dict(sorted(statuses.items())),
        "answers_per_second": round(statuses["200"] / elapsed, 1),
        **_latency(results),
        "memory": memory,
    }


def _latency(results: list[Result]) -> dict[str, float]:
    """Of the requests that succeeded, if any did."""
    times = [1000 * seconds for status, seconds in results if status == HTTPStatus.OK]
    return {f"p{at}_ms": round(float(np.percentile(times, at)), 1) for at in (50, 95) if times}


def _client(address: str, live: bool, seconds: float) -> list[Result]:
    kind, texts = "comments" if live else "replies", ["hello"]
    results: list[Result] = []
    end = time.perf_counter() + seconds
    with closing(HTTPConnection(address, timeout=60)) as connection:
        while (start := time.perf_counter()) < end or not results:
            body = json.dumps({"n": 5} | ({"context": texts} if live else {"post": texts[-1]}))
            try:
                connection.request("POST", f"/v1/{kind}", body, _JSON)
                response = connection.getresponse()
                status, content = response.status, response.read()
            except (OSError, HTTPException):
                status, content = _NO_ANSWER, b""
                connection.close()
            results.append((status, time.perf_counter() - start))
            if status == HTTPStatus.OK:
                texts = [*texts, *(each["text"] for each in json.loads(content)[kind])][-_CONTEXT:]
            else:
                time.sleep(_PAUSE)
    return results


def _megabytes(process: int) -> float:
    """Resident memory."""
    kibibytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process)]))
    return round(kibibytes * 1024 / 1e6, 1)
