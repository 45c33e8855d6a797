"""This module times the real server, first with one client and then with many."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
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
_ONE_CLIENT, _WARM_UP = 1 / 3, 1 / 6  # as shares of the time under load
_PAUSE = 0.05  # seconds after a refusal
_NO_ANSWER = 0  # in place of a status

Result = tuple[int, float]  # a request's status, and its seconds


def measure_serving(model: Path, seconds: float = 60) -> dict[str, Any]:
    """Time requests for five comments. Each has the last answers as its context, and no frames."""
    with _running_server(model) as (pid, address):
        with closing(HTTPConnection(address)) as connection:
            connection.request("GET", "/health")
            is_video = json.load(connection.getresponse())["task"] == moments.TASK
        _load_test(pid, address, is_video, seconds * _WARM_UP)
        alone = _run_client(address, is_video, seconds * _ONE_CLIENT)
        if any(status != HTTPStatus.OK for status, _ in alone):
            raise KibitzError(f"the server failed a lone client; can {model} write comments?")
        return {
            "one_client": {"requests": len(alone), **_latency(alone)},
            "crowd": _load_test(pid, address, is_video, seconds),
        }


@contextmanager
def _running_server(model: Path) -> Iterator[tuple[int, str]]:
    """Start `kibitz serve`, and yield its process id and its `host:port`."""
    command = [sys.executable, "-m", "kibitz", "serve", str(model), "--port", "0"]
    without_token = {name: value for name, value in os.environ.items() if name != "KIBITZ_TOKEN"}
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=without_token)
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


def _load_test(pid: int, address: str, is_video: bool, seconds: float) -> dict[str, Any]:
    start, memory = time.perf_counter(), _resident_mb(pid)
    with ThreadPoolExecutor(_CLIENTS) as pool:
        clients = [pool.submit(_run_client, address, is_video, seconds) for _ in range(_CLIENTS)]
    elapsed = time.perf_counter() - start
    results = [result for client in clients for result in client.result()]
    statuses = Counter("no answer" if code == _NO_ANSWER else str(code) for code, _ in results)
    return {
        "clients": _CLIENTS,
        "statuses": dict(sorted(statuses.items())),
        "answers_per_second": round(statuses["200"] / elapsed, 1),
        **_latency(results),
        "megabytes": {"before": memory, "after": _resident_mb(pid)},
    }


def _latency(results: list[Result]) -> dict[str, float]:
    """Return the latency percentiles of the requests that succeeded, if any did."""
    times = [1000 * seconds for status, seconds in results if status == HTTPStatus.OK]
    return {f"p{at}_ms": round(float(np.percentile(times, at)), 1) for at in (50, 95) if times}


def _run_client(address: str, is_video: bool, seconds: float) -> list[Result]:
    kind, texts = "comments" if is_video else "replies", ["hello"]
    results: list[Result] = []
    end = time.perf_counter() + seconds
    with closing(HTTPConnection(address, timeout=60)) as connection:
        while (start := time.perf_counter()) < end or not results:
            body = json.dumps({"n": 5} | ({"context": texts} if is_video else {"post": texts[-1]}))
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


def _resident_mb(pid: int) -> float:
    kibibytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)]))
    return round(kibibytes * 1024 / 1e6, 1)
