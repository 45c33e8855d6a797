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
from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from kibitz.bench import peer
from kibitz.bench.jobs import CTRANSLATE2, KIBITZ, MODELS, PLAIN, SMALL, STOCK, Activities, Job
from kibitz.core.matmul import Linear
from kibitz.core.precision import BF16, DTYPES, FP16, FP32, INT8, is_native, reduced
from kibitz.errors import KibitzError
from kibitz.progress import progress

logger = logging.getLogger(__name__)

UNITS = {"training": "comments", "ranking": "moments", "generation": "comments"}
ONE_LENGTH = "one_length"  # generation again, as CTranslate2 can be made to do it


def run_suite(
    models: list[str], activities: list[str], seconds: float, tiny: bool
) -> dict[str, Any]:
    """Time each activity of each model for `seconds`. Return the rows and the machine's details."""
    for names, known in ((models, MODELS + SMALL), (activities, UNITS)):
        if unknown := [name for name in names if name not in known]:
            raise KibitzError(f"cannot time {unknown[0]!r}; choose from {', '.join(known)}")
    groups = [(m, a) for m in models for a in activities if m in MODELS or a == "training"]
    if not groups:
        raise KibitzError("the small sizes are timed only in training")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    processor = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
    machine: dict[str, Any] = {
        "device": torch.cuda.get_device_name() if device == "cuda" else processor,
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "gigaflops": {each: _gigaflops(each, device, seconds / 5) for each in _precisions(device)},
    }

    rows = []
    call = (lambda function, *arguments: function(*arguments)) if tiny else _in_subprocess
    if ("sotvae", "generation") in groups and device == "cpu":
        if peer.is_installed():
            groups.insert(groups.index(("sotvae", "generation")) + 1, ("sotvae", ONE_LENGTH))
        else:
            logger.warning(peer.MISSING)
    for model, activity in progress(groups, "Timing"):
        base = Job(model, activity, KIBITZ, FP32, tiny, device, machine["threads"])
        if model in SMALL:  # they are meant for one core of a laptop
            base = replace(base, device="cpu", threads=1)
        found = {job: call(_time_job, job, seconds) for job in _variants(base)}
        flops = call(_count_flops, base) if model in MODELS and activity in UNITS else 0
        rates = {job.system: found[job]["rate"] for job in found if job.system != KIBITZ}
        for job, figures in found.items():
            row = {"model": model, "activity": activity, "system": job.system} | figures
            row |= {"precision": job.precision, "unit": UNITS.get(activity, "comments")}
            row |= {f"times_{system}": figures["rate"] / rate for system, rate in rates.items()}
            if job.system == KIBITZ and flops:
                best = machine["gigaflops"][job.precision] * 1e9
                row["matrix_share"] = figures["rate"] * flops / best
            rows.append(row)
    return {"machine": machine, "rows": rows}


def items_a_second(
    work: Callable[[], int],
    seconds: float,
    device: str = "cpu",
    others: Callable[[], float] = float,
) -> float:
    """Time `work` after one batch of warm-up.

    One thread is timed by the processor time that it gets, which other programs change less.
    `others` returns the processor time of any process that does the work for this one.
    """

    def now() -> float:
        if device == "cuda":
            torch.cuda.synchronize()
        is_alone = device == "cpu" and torch.get_num_threads() == 1
        return time.process_time() + others() if is_alone else time.perf_counter()

    work()
    items, start = 0, now()
    while not items or now() - start < seconds:
        items += work()
    return items / (now() - start)


def _precisions(device: str) -> list[str]:
    return [FP32, FP16, BF16] if device == "cuda" else list(filter(is_native, (FP32, BF16, INT8)))


def _variants(job: Job) -> Iterator[Job]:
    if job.activity == ONE_LENGTH:
        yield from (replace(job, system=each, precision=INT8) for each in (CTRANSLATE2, KIBITZ))
        return
    for system in {"sotvae": (PLAIN, STOCK), "sarn": (PLAIN,)}.get(job.model, ()):
        yield replace(job, system=system)
    for precision in _precisions(job.device):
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


@torch.no_grad()
def _gigaflops(precision: str, device: str, seconds: float) -> float:
    """Return the speed of one large linear layer, in GFLOP/s."""
    side = 8192 if device == "cuda" else 2048
    layer = reduced(Linear(side, side, device=device), precision)
    inputs = torch.randn(side, side).to(device, DTYPES[precision if device == "cuda" else FP32])
    return items_a_second(lambda: len(layer(inputs)), seconds, device) * 2 * side**2 / 1e9


def _time_job(job: Job, seconds: float) -> dict[str, Any]:
    logging.disable(logging.INFO)
    torch.set_num_threads(job.threads)
    rate = items_a_second(Activities(job).work(), seconds, job.device)
    return {"threads": job.threads, "rate": rate, "memory": _peak_gigabytes(job.device)}


def _count_flops(job: Job) -> float:
    """Return the floating-point operations in the matrix products of one item."""
    logging.disable(logging.INFO)
    work = Activities(replace(job, device="cpu")).work()
    in_place = {torch.ops.aten.addmm_: lambda _, left, right, **__: 2 * np.prod(left) * right[1]}
    # The counter cannot see inside oneDNN's LSTM, but it sees the matrix products of torch's own.
    without_onednn = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    with without_onednn, FlopCounterMode(None, 2, False, in_place) as counter:
        items = work()
    return float(counter.get_total_flops() / items)


def _peak_gigabytes(device: str) -> float:
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9
