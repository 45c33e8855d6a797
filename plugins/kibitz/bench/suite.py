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
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import torch
from fairseq.trainer import Trainer
from torch.utils.flop_counter import FlopCounterMode

from kibitz.bench.plain import Plain, PlainCriterion
from kibitz.bench.plain_sarn import PlainSARN
from kibitz.bench.plain_sotvae import PlainSoTVAE
from kibitz.bench.workload import ForcedLengths, Workload
from kibitz.core import Batch
from kibitz.corpus.examples import Example
from kibitz.errors import KibitzError
from kibitz.inference.ranker import SUM, Ranking
from kibitz.inference.suggestion import Options, Prompt
from kibitz.inference.writer import Writer
from kibitz.progress import progress
from kibitz.text.vocabulary import EOS
from kibitz.training.dataset import batch_in_order, collate
from kibitz.training.precision import BF16, FP32, INT8, is_native

KIBITZ, PLAIN, STOCK = "kibitz", "plain", "stock"  # our model, its reference, fairseq's transformer
FP16 = "fp16"
MODELS = {"sotvae": PlainSoTVAE, "sarn": PlainSARN}  # each with its plain reference
UNITS = {"training": "examples", "ranking": "moments", "generation": "comments"}
_DTYPES = {FP32: torch.float32, FP16: torch.float16, BF16: torch.bfloat16, INT8: torch.int8}
_CANDIDATES, _COMMENTS = 100, 5  # for each moment

Work = Callable[[], int]  # runs one batch, and returns how many items it had


@dataclass(frozen=True)
class Job:
    """A Job is one row of the benchmark: an activity of one system, in one precision."""

    model: str
    activity: str  # the name of a method of `_Activities`
    system: str
    precision: str = FP32
    tiny: bool = False
    device: str = "cpu"


def run_suite(
    models: list[str], activities: list[str], seconds: float, tiny: bool
) -> dict[str, Any]:
    """Time each activity of each model for `seconds`. Return the rows and the machine's details."""
    for name, known in [(each, MODELS) for each in models] + [(each, UNITS) for each in activities]:
        if name not in known:
            raise KibitzError(f"cannot time {name!r}; choose from {', '.join(known)}")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    precisions = [FP32, FP16] if device == "cuda" else list(filter(is_native, (FP32, BF16, INT8)))
    gigaflops = {each: _matmul_gigaflops(each, device, seconds / 5) for each in precisions}

    rows = []
    call = (lambda function, *arguments: function(*arguments)) if tiny else _in_subprocess
    for model, activity in progress(list(product(models, activities)), "Timing"):
        base = Job(model, activity, KIBITZ, tiny=tiny, device=device)
        found = {job: call(_time_job, job, seconds) for job in _variants(base, precisions)}
        flops = call(_count_flops, base)
        for job, figures in found.items():
            row = {key: getattr(job, key) for key in ("model", "activity", "system", "precision")}
            row |= {"unit": UNITS[activity]} | figures
            for system in (PLAIN, STOCK):
                if baseline := found.get(replace(base, system=system)):
                    row[f"times_{system}"] = figures["rate"] / baseline["rate"]
            if job.system == KIBITZ:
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
    yield replace(job, system=PLAIN)
    if job.model == "sotvae":
        yield replace(job, system=STOCK)
    for precision in precisions:
        if (job.activity, precision) != ("training", INT8):
            yield replace(job, precision=precision)


def _in_subprocess(function: Callable[..., Any], job: Job, *arguments: Any) -> Any:
    """Call `function` in a new process, so that the peak memory is that of this job alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(function, job, *arguments).result()
        except BrokenProcessPool as error:
            raise KibitzError(
                f"{job.system} {job.model} {job.activity} was killed, perhaps for want of memory"
            ) from error


def _matmul_gigaflops(precision: str, device: str, seconds: float) -> float:
    """Return the best speed of a large matrix product, in GFLOP/s."""
    side = 8192 if device == "cuda" else 2048
    left, right = (torch.randn(2, side, side, device=device) * 9).to(_DTYPES[precision])
    multiply = torch._int_mm if precision == INT8 else torch.mm
    best, end = 0.0, time.perf_counter() + seconds
    while not best or time.perf_counter() < end:
        start = time.perf_counter()
        multiply(left, right)[0, 0].item()  # reading a value waits for the GPU to finish
        best = max(best, 2 * side**3 / (time.perf_counter() - start) / 1e9)
    return best


def _time_job(job: Job, seconds: float) -> dict[str, float]:
    """Return the items a second after one batch of warm-up, and this process's peak memory."""
    logging.disable(logging.INFO)
    work = getattr(_Activities(job), job.activity)()
    work()
    items, start = 0, _now(job)
    while not items or _now(job) - start < seconds:
        items += work()
    return {"rate": items / (_now(job) - start), "memory": _peak_gigabytes(job.device)}


def _count_flops(job: Job) -> float:
    """Return the floating-point operations in the matrix products of one item."""
    logging.disable(logging.INFO)
    work = getattr(_Activities(replace(job, precision=FP32, device="cpu")), job.activity)()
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


class _Activities:
    def __init__(self, job: Job) -> None:
        self._workload = Workload(_training_flags(job), 300 if job.tiny else 30_000)
        self._job, self._task = job, self._workload.task
        # The plain references are slow, and a few moments already give them large matrices.
        self._moments = 4 if job.tiny else 8 if job.system == PLAIN else 64

    def training(self) -> Work:
        data, model = self._workload, self._workload.model
        criterion = self._task.build_criterion(data.cfg.criterion)
        if self._job.system == PLAIN:
            model, criterion = self._plain, PlainCriterion(self._task, criterion.config)
        trainer = Trainer(data.cfg, self._task, model, criterion)

        def work() -> int:
            examples = data.training_batch(data.cfg.dataset.batch_size)
            trainer.train_step([collate(list(enumerate(examples)), self._task.dimensions)])
            return len(examples)

        return work

    def ranking(self) -> Work:
        data = self._workload

        def plain() -> int:
            [moment], comments = data.moments(1), data.comments(_CANDIDATES)
            rows = [replace(moment, comment=np.append(comment, EOS)) for comment in comments]
            self._plain.eval().log_likelihoods(self._batch(rows))
            return 1

        def fast() -> int:
            moments = data.moments(10)
            ranker = self._writer.ranker(Ranking(SUM))
            ranker.scores(moments, [data.comments(_CANDIDATES) for _ in moments])
            return len(moments)

        return torch.no_grad()(plain if self._job.system == PLAIN else fast)

    def generation(self) -> Work:
        data, count = self._workload, self._moments * _COMMENTS

        def plain() -> int:
            rows = [moment for moment in data.moments(self._moments) for _ in range(_COMMENTS)]
            self._plain.eval().generate(self._batch(rows), data.comment_lengths(count).max() + 1)
            return count

        if self._job.system == PLAIN:
            return torch.no_grad()(plain)
        beam = _COMMENTS if self._job.system == STOCK else 1
        options = Options(n=_COMMENTS, oversample=1, beam=beam, no_repeat_ngram=0)
        generator: Any = self._writer.generator(options)
        search = generator.search
        lengths = data.comment_lengths(1000)
        search.repeat_ngram_blocker = ForcedLengths(search.repeat_ngram_blocker, lengths)

        def fast() -> int:
            prompts = [Prompt(moment, (), options) for moment in data.moments(self._moments)]
            return sum(map(len, self._writer.write(prompts)))

        return fast

    @cached_property
    def _plain(self) -> Plain:
        return MODELS[self._job.model](self._workload.model).to(self._job.device)

    @cached_property
    def _writer(self) -> Writer:
        model = self._workload.model.eval().to(self._job.device)
        if self._job.precision == FP16:
            return Writer(self._task, model.half(), FP32)
        return Writer(self._task, model, self._job.precision)

    def _batch(self, examples: list[Example]) -> Batch:
        return batch_in_order(examples, self._task.dimensions, torch.device(self._job.device))


def _training_flags(job: Job) -> list[str]:
    flags = f"--arch {job.model}{'_tiny' * job.tiny} --kl-warmup-updates 0"
    if job.system == STOCK:
        flags = "--arch transformer --batch-size 128"
        for side in ("encoder", "decoder") if job.tiny else ():
            flags += f" --{side}-layers 1 --{side}-embed-dim 48 --{side}-ffn-embed-dim 96"
    if job.system != KIBITZ:
        flags += " --optimizer adam"
    if job.precision == FP16:
        flags += " --fp16 --fp16-init-scale 4"
    elif job.activity == "training":
        flags += f" --precision {job.precision}"
    return [*flags.split(), *(["--cpu"] if job.device == "cpu" else [])]


def _peak_gigabytes(device: str) -> float:
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9
