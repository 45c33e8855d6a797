"""This module times training, ranking and generation, for each system and precision."""

import logging
import multiprocessing
import platform
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from kibitz.bench import peer
from kibitz.bench.jobs import CTRANSLATE2, KIBITZ, MODELS, PLAIN, REFERENCES, STOCK, Activities, Job
from kibitz.core import matmul
from kibitz.core.precision import BF16, DTYPES, FP16, FP32, INT8, is_native
from kibitz.errors import KibitzError
from kibitz.progress import progress

logger = logging.getLogger(__name__)

UNITS = {"training": "examples", "ranking": "moments", "generation": "comments"}
ONE_LENGTH = "one_length"  # generation again, as CTranslate2 can be made to do it


def run_suite(
    models: list[str], activities: list[str], seconds: float, tiny: bool
) -> dict[str, Any]:
    """Time each activity of each model for `seconds`. Return the rows and the machine's details."""
    for name, known in [(each, MODELS) for each in models] + [(each, UNITS) for each in activities]:
        if name not in known:
            raise KibitzError(f"cannot time {name!r}; choose from {', '.join(known)}")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    precisions = (
        [FP32, FP16, BF16] if device == "cuda" else list(filter(is_native, (FP32, BF16, INT8)))
    )
    gigaflops = {each: _matmul_gigaflops(each, device, seconds / 5) for each in precisions}

    rows = []
    call = (lambda function, *arguments: function(*arguments)) if tiny else _in_subprocess
    groups = list(product(models, activities))
    if ("sotvae", "generation") in groups and device == "cpu":
        if peer.is_installed():
            groups.insert(groups.index(("sotvae", "generation")) + 1, ("sotvae", ONE_LENGTH))
        else:
            logger.warning(peer.MISSING)
    for model, activity in progress(groups, "Timing"):
        base = Job(model, activity, KIBITZ, tiny=tiny, device=device)
        found = {job: call(_time_job, job, seconds) for job in _variants(base, precisions)}
        flops = call(_count_flops, base)
        rates = {job.system: found[job]["rate"] for job in found if job.system != KIBITZ}
        for job, figures in found.items():
            row = {key: getattr(job, key) for key in ("model", "activity", "system", "precision")}
            row |= {"unit": UNITS.get(activity, "comments")} | figures
            row |= {f"times_{system}": figures["rate"] / rate for system, rate in rates.items()}
            if job.system == KIBITZ and job.precision in gigaflops:
                row["matrix_share"] = figures["rate"] * flops / gigaflops[job.precision] / 1e9
            rows.append(row)
    machine = {
        "device": torch.cuda.get_device_name() if device == "cuda" else platform.machine(),
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "gigaflops": gigaflops,
    }
    return {"machine": machine, "rows": rows}


def _variants(job: Job, precisions: list[str]) -> Iterator[Job]:
    if job.activity == ONE_LENGTH:
        yield from (replace(job, system=each, precision=INT8) for each in (CTRANSLATE2, KIBITZ))
        return
    if job.model in REFERENCES:
        yield replace(job, system=PLAIN)
    if job.model == "sotvae":
        yield replace(job, system=STOCK)
    for precision in precisions:
        if (job.activity, precision) != ("training", INT8):
            yield replace(job, precision=precision)


def _in_subprocess(function: Callable[..., Any], job: Job, *arguments: Any) -> Any:
    """Call `function` in a new process, so that the peak memory is that of this job alone."""
    # A server that has imported torch saves each job that time, but CUDA does not survive a fork.
    context = multiprocessing.get_context("forkserver" if job.device == "cpu" else "spawn")
    context.set_forkserver_preload([__name__, "torch._dynamo"])
    with ProcessPoolExecutor(1, context) as pool:
        try:
            return pool.submit(function, job, *arguments).result()
        except BrokenProcessPool as error:
            raise KibitzError(
                f"{job.system} {job.model} {job.activity} was killed, perhaps for want of memory"
            ) from error


def _matmul_gigaflops(precision: str, device: str, seconds: float) -> float:
    """Return the best speed of a large matrix product, in GFLOP/s."""
    side = 8192 if device == "cuda" else 2048
    left, right = (torch.randn(2, side, side, device=device) * 9).to(DTYPES[precision])
    multiply = torch._int_mm if precision == INT8 else matmul.linear
    best, end = 0.0, time.perf_counter() + seconds
    while not best or time.perf_counter() < end:
        start = time.perf_counter()
        multiply(left, right)[0, 0].item()  # reading a value waits for the GPU to finish
        best = max(best, 2 * side**3 / (time.perf_counter() - start) / 1e9)
    return best


def _time_job(job: Job, seconds: float) -> dict[str, float]:
    """Return the items a second after one batch of warm-up, and this process's peak memory."""
    logging.disable(logging.INFO)
    work = getattr(Activities(job), job.activity)()
    work()
    items, start = 0, _now(job)
    while not items or _now(job) - start < seconds:
        items += work()
    return {"rate": items / (_now(job) - start), "memory": _peak_gigabytes(job.device)}


def _count_flops(job: Job) -> float:
    """Return the floating-point operations in the matrix products of one item."""
    logging.disable(logging.INFO)
    work = getattr(Activities(replace(job, precision=FP32, device="cpu")), job.activity)()
    in_place = {torch.ops.aten.addmm_: lambda _, left, right, **__: 2 * np.prod(left) * right[1]}
    # The counter cannot see inside oneDNN's LSTM, but it sees the matrix products of torch's own.
    without_onednn = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    with without_onednn, FlopCounterMode(None, 2, False, in_place) as counter:
        items = work()
    return float(counter.get_total_flops() / items)


def _now(job: Job) -> float:
    if job.device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak_gigabytes(device: str) -> float:
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9
