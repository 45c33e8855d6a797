"""All the jobs, each in a process of its own so that its peak memory is its own."""

import multiprocessing
import platform
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from itertools import product
from typing import Any

import torch

from kibitz.bench import jobs
from kibitz.bench.jobs import FP16, KIBITZ, PLAIN, STOCK, Job
from kibitz.errors import KibitzError
from kibitz.progress import progress
from kibitz.training.precision import BF16, FP32, INT8, is_native

MODELS = ("sotvae", "sarn")
UNITS = {"training": "examples", "ranking": "moments", "generation": "comments"}
_TYPES = {FP32: torch.float32, FP16: torch.float16, BF16: torch.bfloat16, INT8: torch.int8}


def run_suite(
    models: list[str], activities: list[str], seconds: float, tiny: bool
) -> dict[str, Any]:
    for name, known in [(each, MODELS) for each in models] + [(each, UNITS) for each in activities]:
        if name not in known:
            raise KibitzError(f"cannot time {name!r}; choose from {', '.join(known)}")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    precisions = [FP32, FP16] if device == "cuda" else list(filter(is_native, (FP32, BF16, INT8)))
    matrix = {each: _matrix_rate(each, device, seconds / 5) for each in precisions}

    rows = []
    pairs = list(product(models, activities))
    for model, activity in progress(pairs, "Timing"):
        base = Job(model, activity, KIBITZ, tiny=tiny, device=device)
        apart = (lambda function, *given: function(*given)) if tiny else _apart
        found = {job: apart(jobs.run, job, seconds) for job in _rivals(base, precisions)}
        operations = apart(jobs.arithmetic, base)
        for job, figures in found.items():
            row = {key: getattr(job, key) for key in ("model", "activity", "system", "precision")}
            rows.append(row | {"unit": UNITS[activity]} | figures)
            for system in (PLAIN, STOCK):
                if rival := found.get(replace(base, system=system)):
                    rows[-1][f"times_{system}"] = figures["rate"] / rival["rate"]
            if job.system == KIBITZ:
                rows[-1]["matrix_share"] = (
                    figures["rate"] * operations / matrix[job.precision] / 1e9
                )
    machine = {
        "device": torch.cuda.get_device_name() if device == "cuda" else platform.machine(),
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "gigaflops": matrix,
    }
    return {"machine": machine, "rows": rows}


def _rivals(job: Job, precisions: list[str]) -> Iterator[Job]:
    yield replace(job, system=PLAIN)
    if job.model == "sotvae":
        yield replace(job, system=STOCK)
    for precision in precisions:
        if (job.activity, precision) != ("training", INT8):
            yield replace(job, precision=precision)


def _apart(function: Callable[..., Any], job: Job, *given: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(function, job, *given).result()
        except BrokenProcessPool as error:
            raise KibitzError(
                f"{job.system} {job.model} {job.activity} was killed, perhaps for want of memory"
            ) from error


def _matrix_rate(precision: str, device: str, seconds: float) -> float:
    """In 10⁹ operations a second, at the best of the repeats."""
    side = 8192 if device == "cuda" else 2048
    left, right = (torch.randn(2, side, side, device=device) * 9).to(_TYPES[precision])
    multiply = torch._int_mm if precision == INT8 else torch.mm
    best, end = 0.0, time.perf_counter() + seconds
    while not best or time.perf_counter() < end:
        start = time.perf_counter()
        multiply(left, right)[0, 0].item()  # a GPU has finished only once it is asked
        best = max(best, 2 * side**3 / (time.perf_counter() - start) / 1e9)
    return best
