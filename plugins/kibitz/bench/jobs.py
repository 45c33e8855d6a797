"""This module defines what is timed. A job runs one batch and says how many items it had."""

import logging
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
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
from kibitz.inference.ranker import SUM, Ranking
from kibitz.inference.suggestion import Options, Prompt
from kibitz.inference.writer import Writer
from kibitz.text.vocabulary import EOS
from kibitz.training.dataset import batch_in_order, collate
from kibitz.training.precision import FP32

KIBITZ, PLAIN, STOCK = "kibitz", "plain", "stock"
FP16 = "fp16"
_PLAIN = {"sotvae": PlainSoTVAE, "sarn": PlainSARN}
_CANDIDATES, _COMMENTS = 100, 5  # for each moment

Work = Callable[[], int]


@dataclass(frozen=True)
class Job:
    model: str
    activity: str  # the name of a method of `_Bench`
    system: str
    precision: str = FP32
    tiny: bool = False
    device: str = "cpu"


def run(job: Job, seconds: float) -> dict[str, float]:
    """Items a second after one batch of warm-up, and the peak memory of this process."""
    logging.disable(logging.INFO)
    work = getattr(_Bench(job), job.activity)()
    work()
    items, start = 0, _now(job)
    while not items or _now(job) - start < seconds:
        items += work()
    return {"rate": items / (_now(job) - start), "memory": peak_gigabytes(job.device)}


def arithmetic(job: Job) -> float:
    """The operations in an item's matrix products."""
    logging.disable(logging.INFO)
    work = getattr(_Bench(replace(job, precision=FP32, device="cpu")), job.activity)()
    in_place = {torch.ops.aten.addmm_: lambda _, left, right, **__: 2 * np.prod(left) * right[1]}
    # oneDNN's LSTM is one operation to the counter, and torch's own is matrix products.
    without_onednn = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    with without_onednn, FlopCounterMode(None, 2, False, in_place) as counter:
        items = work()
    return float(counter.get_total_flops() / items)


def _now(job: Job) -> float:
    if job.device == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


class _Bench:
    def __init__(self, job: Job) -> None:
        self._job, self._load = job, Workload(_flags(job), 300 if job.tiny else 30_000)
        self._task = self._load.task
        # The plain references are slow enough for a few moments to fill their matrices.
        self._moments = 4 if job.tiny else 8 if job.system == PLAIN else 64

    def training(self) -> Work:
        load, model = self._load, self._load.model
        criterion = self._task.build_criterion(load.cfg.criterion)
        if self._job.system == PLAIN:
            model, criterion = self._plain, PlainCriterion(self._task, criterion.config)
        trainer = Trainer(load.cfg, self._task, model, criterion)

        def work() -> int:
            examples = load.training_batch(load.cfg.dataset.batch_size)
            trainer.train_step([collate(list(enumerate(examples)), self._task.dimensions)])
            return len(examples)

        return work

    def ranking(self) -> Work:
        load = self._load

        def plain() -> int:
            [moment], comments = load.moments(1), load.comments(_CANDIDATES)
            rows = [replace(moment, comment=np.append(comment, EOS)) for comment in comments]
            self._plain.eval().log_likelihoods(self._batch(rows))
            return 1

        def fast() -> int:
            moments = load.moments(10)
            ranker = self._writer.ranker(Ranking(SUM))
            ranker.scores(moments, [load.comments(_CANDIDATES) for _ in moments])
            return len(moments)

        return torch.no_grad()(plain if self._job.system == PLAIN else fast)

    def generation(self) -> Work:
        load, count = self._load, self._moments * _COMMENTS

        def plain() -> int:
            rows = [moment for moment in load.moments(self._moments) for _ in range(_COMMENTS)]
            self._plain.eval().generate(self._batch(rows), load.comment_lengths(count).max() + 1)
            return count

        if self._job.system == PLAIN:
            return torch.no_grad()(plain)
        beam = _COMMENTS if self._job.system == STOCK else 1
        options = Options(n=_COMMENTS, oversample=1, beam=beam, no_repeat_ngram=0)
        generator: Any = self._writer.generator(options)
        search = generator.search
        lengths = load.comment_lengths(1000)
        search.repeat_ngram_blocker = ForcedLengths(search.repeat_ngram_blocker, lengths)

        def fast() -> int:
            prompts = [Prompt(moment, (), options) for moment in load.moments(self._moments)]
            return sum(map(len, self._writer.write(prompts)))

        return fast

    @cached_property
    def _plain(self) -> Plain:
        return _PLAIN[self._job.model](self._load.model).to(self._job.device)

    @cached_property
    def _writer(self) -> Writer:
        model = self._load.model.eval().to(self._job.device)
        if self._job.precision == FP16:
            return Writer(self._task, model.half(), FP32)
        return Writer(self._task, model, self._job.precision)

    def _batch(self, examples: list[Example]) -> Batch:
        return batch_in_order(examples, self._task.dimensions, torch.device(self._job.device))


def _flags(job: Job) -> list[str]:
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


def peak_gigabytes(device: str) -> float:
    if device == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9
