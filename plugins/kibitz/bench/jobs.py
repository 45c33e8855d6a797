"""This module sets up the work that the benchmark times, for each system."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from fairseq.trainer import Trainer

from kibitz.bench import peer
from kibitz.bench.plain import Plain, PlainCriterion
from kibitz.bench.plain_sarn import PlainSARN
from kibitz.bench.plain_sotvae import PlainSoTVAE
from kibitz.bench.workload import MEAN_COMMENT, ForcedLengths, StreamWorkload, Workload
from kibitz.core import Batch
from kibitz.core.collation import batch_in_order, collate
from kibitz.core.precision import FP16, FP32
from kibitz.corpus.examples import Example
from kibitz.decoding.options import Options
from kibitz.inference.ranker import SUM, Ranking
from kibitz.inference.suggestion import Prompt
from kibitz.inference.writer import Writer
from kibitz.text.vocabulary import EOS

# Our model, its plain reference, fairseq's transformer, and that transformer converted.
KIBITZ, PLAIN, STOCK, CTRANSLATE2 = "kibitz", "plain", "stock", "ctranslate2"
MODELS = ("sotvae", "stream_lm", "sarn")
REFERENCES = {"sotvae": PlainSoTVAE, "sarn": PlainSARN}
_CANDIDATES, _COMMENTS = 100, 5  # for each moment

Work = Callable[[], int]  # runs one batch, and returns how many items it had


@dataclass(frozen=True)
class Job:
    """A Job is one row of the benchmark: an activity of one system, in one precision."""

    model: str
    activity: str  # the name of a method of `Activities`
    system: str
    precision: str = FP32
    tiny: bool = False
    device: str = "cpu"


class Activities:
    """Each public method builds what a job needs, and returns one batch of its work."""

    def __init__(self, job: Job) -> None:
        workload = StreamWorkload if job.model == "stream_lm" else Workload
        self._workload = workload(_training_flags(job), 300 if job.tiny else 30_000)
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
        return self._writing(data.comment_lengths(1000))

    def one_length(self) -> Work:
        """Write comments that all have the mean length. CTranslate2 takes one for a whole batch."""
        data = self._workload
        if self._job.system != CTRANSLATE2:
            return self._writing(np.array([MEAN_COMMENT]))
        symbols, steps = self._task.target_dictionary.symbols, MEAN_COMMENT + 1  # with its end
        write = peer.writer(data.model.eval(), symbols, _COMMENTS, steps)
        return lambda: len(write(data.moments(self._moments)))

    def _writing(self, lengths: np.ndarray) -> Work:
        data = self._workload
        beam = _COMMENTS if self._job.system == STOCK else 1
        options = Options(n=_COMMENTS, oversample=1, beam=beam, no_repeat_ngram=0)
        generator: Any = self._writer.generator(options)
        search = generator.search
        search.repeat_ngram_blocker = ForcedLengths(search.repeat_ngram_blocker, lengths)

        def fast() -> int:
            prompts = [Prompt(moment, (), options) for moment in data.moments(self._moments)]
            return sum(map(len, self._writer.write(prompts)))

        return fast

    @cached_property
    def _plain(self) -> Plain:
        return REFERENCES[self._job.model](self._workload.model).to(self._job.device)

    @cached_property
    def _writer(self) -> Writer:
        model = self._workload.model.eval().to(self._job.device)
        return Writer(self._task, model, self._job.precision)

    def _batch(self, examples: list[Example]) -> Batch:
        return batch_in_order(examples, self._task.dimensions, torch.device(self._job.device))


def _training_flags(job: Job) -> list[str]:
    flags = f"--arch {job.model}{'_tiny' * job.tiny} --kl-warmup-updates 0"
    if job.model == "stream_lm":  # its own batch of 1,536 is for a GPU
        flags += " --batch-size 128"
    if job.system in (STOCK, CTRANSLATE2):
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
