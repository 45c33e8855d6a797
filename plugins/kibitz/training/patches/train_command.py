"""These patches make fairseq-train resume a run whole, and validate on a whole split."""

import logging
import multiprocessing
from collections.abc import Callable
from functools import cache, partial, wraps
from itertools import cycle
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from fairseq.distributed import utils as distributed_utils
from fairseq.logging import metrics
from fairseq.trainer import Trainer
from omegaconf import OmegaConf

from kibitz.errors import InputError
from kibitz.storage.checkpoints import read_checkpoint, read_saved
from kibitz.storage.versions import refuse_other_settings
from kibitz.training.flag_rules import TRAIN, dashed
from kibitz.training.patches.commands import command_module, set_up_process
from kibitz.training.stored_flags import flags_by_group, merged, read_flags
from kibitz.training.task import CommentingTask
from kibitz.training.validation import Validation

logger = logging.getLogger(__name__)

_PATIENCE = "patience"  # the key of `_patience()` in a checkpoint's extra state
# Besides the inputs' flags and the criterion's, these change what a validation's score means.
_MEASURING = {"best_checkpoint_metric", "maximize_best_checkpoint_metric", "valid_subset"}
_MEASURING |= {"eval_limit", "max_valid_steps"}
_BATCHING = {"batch_size", "max_tokens", "required_batch_size_multiple", "train_subset"}


def apply() -> None:
    load = Trainer.load_checkpoint

    @wraps(load)
    def start_run(trainer: Trainer, filename: str, *given: Any, **named: Any) -> Any:
        """Every run comes here once, whichever command began it, and even with no checkpoint."""
        if not isinstance(trainer.task, CommentingTask):
            return load(trainer, filename, *given, **named)
        if multiprocessing.parent_process():  # a spawned worker has not read the command line
            set_up_process()
        if command := command_module(TRAIN):
            _extend_validation(command)
        _patience().clear()
        if not Path(filename).is_file():
            return load(trainer, filename, *given, **named)
        return _resume(partial(load, trainer, filename), trainer, Path(filename), *given, **named)

    Trainer.load_checkpoint = start_run


def note_patience(extra_state: dict[str, Any]) -> None:
    extra_state[_PATIENCE] = dict(_patience())


def _patience() -> dict[str, Any]:
    """Return the state of --patience, which fairseq keeps in the attributes of a function."""
    command = command_module(TRAIN)
    return vars(command.should_stop_early) if command else {}


def _resume(
    load: Callable[..., Any],
    trainer: Trainer,
    path: Path,
    reset_optimizer: bool = False,
    reset_lr_scheduler: bool = False,
    optimizer_overrides: dict[str, Any] | None = None,
    reset_meters: bool = False,
) -> Any:
    """Load a checkpoint so that the flags which differ from its own take effect."""
    cfg, task, saved = trainer.cfg, trainer.task, read_saved(path)
    refuse_other_settings(str(path), saved, cfg.model)
    if difference := task.profile.difference_from(saved.profile):
        raise InputError(
            path,
            f"was trained on data that differs from {task.cfg.data} in its {difference}, "
            "so it cannot be resumed; name a new --save-dir",
        )
    config: Any = OmegaConf.to_container(cfg, resolve=True, enum_to_str=True)
    groups, before = flags_by_group(config), merged(read_flags(path))
    changed = {flag for flag, value in merged(groups).items() if before.get(flag, value) != value}

    # fairseq fails to start an average from a checkpoint that has none.
    stores_ema = cfg.ema.store_ema
    cfg.ema.store_ema = stores_ema and "ema" in read_checkpoint(path)["extra_state"]
    reset_lr_scheduler = reset_lr_scheduler or "lr_scheduler" in changed
    try:
        state = load(reset_optimizer, reset_lr_scheduler, optimizer_overrides, reset_meters)
    except Exception as error:
        if not str(error).startswith("Cannot load model parameters"):
            raise
        sizing = sorted(changed.intersection([*groups["model"], *task.input_flags]))
        flags = " ".join(f"{dashed(flag)} {before[flag]}" for flag in sizing) or "other data"
        raise InputError(path, f"was trained with {flags}, so its weights do not fit") from error
    cfg.ema.store_ema = stores_ema
    _ = trainer.ema  # this starts the average from the loaded weights
    if reset_optimizer:  # fairseq starts the updates anew, but not the time of --stop-time-hours
        trainer._previous_training_time = 0
        return state

    if changed.intersection(groups["optimizer"]):  # the optimizer's state has replaced these
        for group in trainer.optimizer.param_groups:
            group |= trainer.optimizer.optimizer_config | {"lr": group["lr"]}
            group |= optimizer_overrides or {}
    if changed & _BATCHING:
        logger.warning("The batches have changed, so this epoch starts again.")
        state["train_iterator"]["iterations_in_epoch"] = 0
    if measuring := changed.intersection([*_MEASURING, *task.input_flags, *groups["criterion"]]):
        flags = ", ".join(map(dashed, sorted(measuring)))
        logger.warning("%s changed, so the search for the best checkpoint starts anew.", flags)
        state.pop("best", None)
    elif _PATIENCE not in state and before.get("kl_weight", 1) < 1:
        state.pop("best", None)  # an earlier release weighted the KL in it, so it cannot be beaten
    elif "best" in state and not reset_meters:
        _patience().update(state.get(_PATIENCE) or {"best": state["best"], "num_runs": 0})
    _stop_if_finished(trainer)
    return state


def _stop_if_finished(trainer: Trainer) -> None:
    """Leave a finished run as it is. fairseq would train one more update, and save over it."""
    limits = trainer.cfg.optimization
    for flag, limit, reached in (
        ("--max-update", limits.max_update, trainer.get_num_updates()),
        ("--stop-time-hours", limits.stop_time_hours, trainer.cumulative_training_time() / 3600),
        ("--patience", trainer.cfg.checkpoint.patience, _patience().get("num_runs", 0)),
    ):
        if 0 < limit <= reached:
            logger.warning("This run has reached %s %s; raise that to go on.", flag, limit)
            limits.max_epoch = -1


@cache
def _extend_validation(command: Any) -> None:
    """Add whole-split metrics to fairseq's validation, which works batch by batch.

    A task's `post_validate` is too late: fairseq looks up the best checkpoint's metric before it.
    """
    train_one_epoch, get_stats = command.train, command.get_valid_stats
    runs: WeakKeyDictionary[Trainer, tuple[Validation, Any]] = WeakKeyDictionary()

    @wraps(train_one_epoch)
    def train_and_conclude(cfg: Any, trainer: Trainer, task: Any, batches: Any) -> Any:
        if cfg.dataset.disable_validation or not isinstance(task, CommentingTask):
            return train_one_epoch(cfg, trainer, task, batches)
        if trainer not in runs:
            validation = Validation(task, cfg.checkpoint.best_checkpoint_metric)
            for split in (splits := cfg.dataset.valid_subset.split(",")):
                logged = partial(_criterion_metrics, trainer, split)
                validation.check_metric(trainer.get_model(), split, logged)
            runs[trainer] = validation, cycle(splits)
        losses, stops = train_one_epoch(cfg, trainer, task, batches)
        ends = stops or 0 < cfg.optimization.max_epoch < batches.next_epoch_idx
        if ends and trainer.is_data_parallel_master:
            runs[trainer][0].warn_of_no_gain()
        return losses, stops

    @wraps(get_stats)
    def get_all_stats(cfg: Any, trainer: Trainer, stats: Any, *given: Any) -> Any:
        if trainer in runs:
            validation, splits = runs[trainer]
            figures = validation.figures(trainer.get_model(), next(splits))
            if trainer.data_parallel_world_size > 1:  # all workers must agree on early stopping
                group = trainer.data_parallel_process_group
                figures = distributed_utils.broadcast_object(figures, src_rank=0, group=group)
            stats.update({name: round(value, 4) for name, value in figures.items()})
        return get_stats(cfg, trainer, stats, *given)

    command.train, command.get_valid_stats = train_and_conclude, get_all_stats


def _criterion_metrics(trainer: Trainer, split: str) -> list[str]:
    dataset = trainer.task.dataset(split)
    with metrics.aggregate(new_root=True) as logged:
        trainer.valid_step(dataset.collater([dataset[row] for row in dataset.served[:2]]))
    return [*logged.get_smoothed_values(), "num_updates"]
