"""These patches add the metrics of a whole split to fairseq-train's validation."""

import multiprocessing
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from fairseq.distributed import utils as distributed_utils
from fairseq.logging import metrics
from fairseq.trainer import Trainer

from kibitz.training.patches.commands import set_up_process
from kibitz.training.task import CommentingTask
from kibitz.training.validation import RankingBuilder, Validation

_validations: dict[Trainer, Validation] = {}  # of the command that is running


def extend_validation(build_ranking: RankingBuilder) -> None:
    """Add whole-split metrics to fairseq's validation, which works batch by batch.

    A task's `post_validate` is too late: fairseq looks up the best checkpoint's metric before it.
    """
    begin_epoch, get_iterator = Trainer.begin_epoch, Trainer.get_valid_iterator
    valid_step, call_main = Trainer.valid_step, distributed_utils.call_main
    unmeasured: list[str] = []  # the split whose validation has just begun

    def criterion_metrics(trainer: Trainer, split: str) -> list[str]:
        dataset = trainer.task.dataset(split)
        with metrics.aggregate(new_root=True) as logged:
            valid_step(trainer, dataset.collater([dataset[row] for row in dataset.served[:2]]))
        return [*logged.get_smoothed_values(), "num_updates"]

    @wraps(begin_epoch)
    def begin_checked(trainer: Trainer, epoch: int) -> None:
        cfg, task = trainer.cfg, trainer.task
        validates = isinstance(task, CommentingTask) and not cfg.dataset.disable_validation
        if validates and trainer not in _validations:
            validation = Validation(task, cfg.checkpoint.best_checkpoint_metric, build_ranking)
            for split in cfg.dataset.valid_subset.split(","):
                logged = partial(criterion_metrics, trainer, split)
                validation.check_metric(trainer.get_model(), split, logged)
            _validations[trainer] = validation
        begin_epoch(trainer, epoch)

    @wraps(get_iterator)
    def get_noted_iterator(trainer: Trainer, subset: str, *given: Any, **named: Any) -> Any:
        unmeasured[:] = [subset]
        return get_iterator(trainer, subset, *given, **named)

    @wraps(valid_step)
    def step_and_measure(trainer: Trainer, *given: Any, **named: Any) -> Any:
        output = valid_step(trainer, *given, **named)
        if unmeasured and trainer in _validations:
            figures = _validations[trainer].figures(trainer.get_model(), unmeasured.pop())
            if trainer.data_parallel_world_size > 1:  # all workers must agree on early stopping
                group = trainer.data_parallel_process_group
                figures = distributed_utils.broadcast_object(figures, src_rank=0, group=group)
            for name, value in figures.items():
                metrics.log_scalar(name, value, round=4)
        return output

    @wraps(call_main)
    def call_and_conclude(cfg: Any, main: Callable[..., Any], **named: Any) -> Any:
        return call_main(cfg, partial(_run_and_conclude, main), **named)

    Trainer.begin_epoch, Trainer.get_valid_iterator = begin_checked, get_noted_iterator
    Trainer.valid_step, distributed_utils.call_main = step_and_measure, call_and_conclude


def _run_and_conclude(main: Callable[..., Any], cfg: Any, **named: Any) -> None:
    """Run one worker, and then conclude. fairseq has no hook at the end of a run."""
    if multiprocessing.parent_process():  # a spawned worker has not read the command line
        set_up_process()
    try:
        main(cfg, **named)
        conclude()
    finally:
        _validations.clear()


def conclude() -> None:
    """Warn if the model that has just been trained ignores an input."""
    while _validations:
        trainer, validation = _validations.popitem()
        if trainer.is_data_parallel_master:
            validation.warn_of_no_gain()
