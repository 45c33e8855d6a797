"""This module has CTranslate2 and llama.cpp write as Kibitz does: in batches, the opening kept."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from shutil import which
from typing import Any, NamedTuple

import torch

from kibitz.errors import InputError, KibitzError, import_extra

MOMENTS, DRAWS, TOKENS = 8, 8, 10  # in a batch, for each moment, and in each draw
_TOP_K, _TEMPERATURE = 10, 0.5
_LOOPBACK = "127.0.0.1"


class Peer(NamedTuple):
    """A Peer draws comments after each of some prompts, and returns how many tokens it wrote."""

    name: str
    precision: str
    write: Callable[[list[list[int]]], int]
    busy: Callable[[], float] = float  # the processor seconds that it has spent in another process


def open_peer(
    path: Path, opening: list[int], symbols: Callable[[list[int]], list[str]]
) -> AbstractContextManager[Peer]:
    return _ctranslate2(path, opening, symbols) if path.is_dir() else _llama_cpp(path, opening)


@contextmanager
def _ctranslate2(folder: Path, opening: list[int], symbols: Callable) -> Iterator[Peer]:
    library, threads = import_extra("ctranslate2", "bench"), torch.get_num_threads()
    try:
        generator = library.Generator(str(folder), compute_type="int8", intra_threads=threads)
    except RuntimeError as error:
        raise InputError(folder, f"is not a model that CTranslate2 can open ({error})") from error

    def write(prompts: list[list[int]]) -> int:
        results = generator.generate_batch(
            [symbols(prompt[len(opening) :]) for prompt in prompts],
            static_prompt=symbols(opening),
            include_prompt_in_result=False,
            num_hypotheses=DRAWS,
            sampling_topk=_TOP_K,
            sampling_temperature=_TEMPERATURE,
            min_length=TOKENS,
            max_length=TOKENS,
        )
        return sum(len(draw) for result in results for draw in result.sequences_ids)

    yield Peer("ctranslate2", "int8", write)
    generator.unload_model()


@contextmanager
def _llama_cpp(gguf: Path, opening: list[int]) -> Iterator[Peer]:
    """Start a server with a slot for each draw. The draws of a moment share its keys and values."""
    if not (program := which("llama-server")):
        raise KibitzError("to time a GGUF file, put llama.cpp's llama-server on the PATH")
    with socket.create_server((_LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    line = f"--host {_LOOPBACK} --port {port} --threads {torch.get_num_threads()} --device none "
    line += f"--parallel {MOMENTS * DRAWS} --ctx-size 2048 --kv-unified --cache-ram 0"

    def ask(method: str, path: str, body: Any = None) -> Any:
        with closing(HTTPConnection(_LOOPBACK, port)) as connection:
            connection.request(method, path, body and json.dumps(body))
            if (response := connection.getresponse()).status != 200:
                raise ConnectionError(f"llama-server answered {response.read().decode()}")
            return json.load(response)

    def write(prompts: list[list[int]], draws: int = DRAWS, tokens: int = TOKENS) -> int:
        sampling = {"samplers": ["top_k", "temperature"], "top_k": _TOP_K, "ignore_eos": True}
        sizes = {"n_cmpl": draws, "n_predict": tokens, "temperature": _TEMPERATURE}
        found = ask("POST", "/completion", {"prompt": prompts, **sampling, **sizes})
        return sum(each["tokens_predicted"] for each in found)

    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "--model", str(gguf), *line.split()], **quiet) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionError):
                    ask("GET", "/health")
                    break
                time.sleep(0.2)
            else:
                raise InputError(gguf, "is not a model that llama-server can open")
            write([opening], draws=MOMENTS * DRAWS, tokens=1)  # now each slot holds the opening
            times = import_extra("psutil", "bench").Process(server.pid).cpu_times
            yield Peer("llama.cpp", gguf.stem.rpartition("-")[2], write, lambda: sum(times()[:2]))
        finally:
            server.terminate()
