"""This module sets up the work that the benchmark times, for each system."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any
from unittest import mock

import numpy as np
import torch
from fairseq.trainer import Trainer

from kibitz.bench import peer
from kibitz.bench.plain import Plain, PlainCriterion
from kibitz.bench.plain_sarn import PlainSARN
from kibitz.bench.plain_sotvae import PlainSoTVAE
from kibitz.bench.workload import MEAN_COMMENT, ForcedLengths, StreamWorkload, Workload
from kibitz.core import Batch
from kibitz.core.collation import batch_in_order
from kibitz.core.matmul import Linear
from kibitz.core.precision import FP16, FP32
from kibitz.corpus.examples import Example
from kibitz.decoding.options import SUM, Options, Ranking
from kibitz.inference.loading import build_pipeline
from kibitz.pipeline import Context, Pipeline, Prompt
from kibitz.text.vocabulary import EOS

# Our model, its plain reference, fairseq's transformer, and that transformer converted.
KIBITZ, PLAIN, STOCK, CTRANSLATE2 = "kibitz", "plain", "stock", "ctranslate2"
MODELS = ("sotvae", "stream_lm", "sarn")
SMALL = tuple(f"{model}_small" for model in MODELS)
_REFERENCES = {"sotvae": PlainSoTVAE, "sarn": PlainSARN}
_CANDIDATES, _COMMENTS = 100, 5  # for each moment
_RANKED_MOMENTS = 4

Work = Callable[[], int]  # runs one batch, and returns how many items it had


@dataclass(frozen=True)
class Job:
    """A Job is one row of the benchmark: an activity of one system, in one precision."""

    model: str
    activity: str
    system: str
    precision: str = FP32
    tiny: bool = False
    device: str = "cpu"
    threads: int = 1


class Activities:
    """Each activity's method builds what a job needs, and returns one batch of its work."""

    def __init__(self, job: Job) -> None:
        is_stream = job.model.startswith("stream_lm")
        # A small size's data has 8,000 subwords and no frames; the papers' frames are ResNet-50's.
        words, frame_dim = (8000, 0) if job.model in SMALL else (30_000, 2048)
        workload = StreamWorkload if is_stream else Workload
        self._workload = workload(_training_flags(job), 300 if job.tiny else words, frame_dim)
        self._job, self._task = job, self._workload.task
        # The plain references pad their contexts, which makes large matrices from a few moments.
        plain = 2 if job.model == "sotvae" else 8
        self._moments = 4 if job.tiny else plain if job.system == PLAIN else 64

    def work(self) -> Work:
        methods = (self.training, self.ranking, self.generation, self.one_length)
        work = {method.__name__: method for method in methods}[self._job.activity]()
        if self._job.system == PLAIN:  # it does without our choice of kernel, too
            return mock.patch.object(Linear, "forward", torch.nn.Linear.forward)(work)
        return work

    def training(self) -> Work:
        data, model = self._workload, self._workload.model
        criterion = self._task.build_criterion(data.cfg.criterion)
        if self._job.system == PLAIN:
            model, criterion = self._plain, PlainCriterion(self._task, criterion.config)
        trainer = Trainer(data.cfg, self._task, model, criterion)
        epoch = trainer.get_train_iterator(epoch=1)
        batches = cycle(epoch.frozen_batches)

        def work() -> int:
            sample = epoch.collate_fn([epoch.dataset[index] for index in next(batches)])
            trainer.train_step([sample])
            return sample["nsentences"]

        return work

    def ranking(self) -> Work:
        data = self._workload

        def plain() -> int:
            [moment], comments = data.moments(1), data.comments(_CANDIDATES)
            rows = [replace(moment, comment=np.append(comment, EOS)) for comment in comments]
            self._plain.eval().log_likelihoods(self._batch(rows))
            return 1

        def fast() -> int:
            moments = data.moments(_RANKED_MOMENTS)
            ranker = self._pipeline.model.ranker(Ranking(SUM))
            ranker.scores(moments, [data.comments(_CANDIDATES) for _ in moments])
            return len(moments)

        return torch.no_grad()(plain if self._job.system == PLAIN else fast)

    def generation(self) -> Work:
        data, count = self._workload, self._moments * _COMMENTS
        lengths = data.comment_lengths(1000)
        steps = round(np.quantile(lengths, 1 - 1 / count)) + 1  # of a batch's longest comment

        def plain() -> int:
            rows = [moment for moment in data.moments(self._moments) for _ in range(_COMMENTS)]
            self._plain.eval().generate(self._batch(rows), steps)
            return count

        return torch.no_grad()(plain) if self._job.system == PLAIN else self._writing(lengths)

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
        generator: Any = self._pipeline.writer.generator(options)
        search = generator.search
        search.repeat_ngram_blocker = ForcedLengths(search.repeat_ngram_blocker, lengths)

        def fast() -> int:
            prompts = [Prompt(Context(), moment, options) for moment in data.moments(self._moments)]
            return sum(map(len, self._pipeline.write(prompts)))

        return fast

    @cached_property
    def _plain(self) -> Plain:
        return _REFERENCES[self._job.model](self._workload.model).to(self._job.device)

    @cached_property
    def _pipeline(self) -> Pipeline:
        """Return the model with no filter, as the other systems have none."""
        model = self._workload.model.eval().to(self._job.device)
        return replace(build_pipeline(self._task, model, self._job.precision), filters=())

    def _batch(self, examples: list[Example]) -> Batch:
        return batch_in_order(examples, self._task.dimensions, torch.device(self._job.device))


def _training_flags(job: Job) -> list[str]:
    size = "_tiny" if job.tiny and job.model in MODELS else ""
    # Words by Zipf's law have no neighbours to fit vectors on.
    flags = f"--arch {job.model}{size} --kl-warmup-updates 0 --word-vectors random"
    if job.model == "stream_lm":  # its own batch of 1,536 is for a GPU
        flags += " --batch-size 128"
    if (job.model, job.system) == ("sotvae", PLAIN):  # a batch of 128 would take it 11 GB
        flags += " --batch-size 32"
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
