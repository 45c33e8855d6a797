"""This module averages the weights of several checkpoints of one model."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fairseq.checkpoint_utils import checkpoint_paths
from torch import Tensor

from kibitz.errors import InputError, KibitzError
from kibitz.storage.checkpoints import (
    RERANKER_KEY,
    read_checkpoint,
    read_saved,
    write_checkpoint,
)
from kibitz.storage.exported import SavedModel, tied_names
from kibitz.storage.paths import config_without_paths
from kibitz.storage.versions import stored_settings

logger = logging.getLogger(__name__)

_BY_UPDATE, _BY_EPOCH = r"checkpoint_\d+_(\d+)\.pt", r"checkpoint(\d+)\.pt"


def latest_checkpoints(folder: Path, count: int | None = None) -> list[Path]:
    """Return a run's last checkpoints, oldest first: those saved by update, or else by epoch."""
    for pattern in (_BY_UPDATE, _BY_EPOCH):
        found = checkpoint_paths(str(folder), pattern)
        if len(found) >= (count or 2):
            return [Path(each) for each in reversed(found[:count])]
    raise InputError(
        folder,
        f"has fewer than {count or 2} checkpoints by update, or by epoch; a run keeps only its "
        "last one unless it has --keep-interval-updates N or --keep-last-epochs N",
    )


def average_checkpoints(paths: Sequence[Path], out: Path) -> None:
    """Write the mean of the checkpoints' weights, with the settings of the one trained longest."""
    if len({path.resolve() for path in paths}) < max(len(paths), 2):
        raise KibitzError("name two or more checkpoints, each once, or the folder of one run")
    if any(out.resolve() == path.resolve() for path in paths):
        raise InputError(out, "is one of the checkpoints to average; name a new file")
    checkpoints = {path: read_checkpoint(path) for path in paths}
    models = {path: read_saved(path) for path in paths}
    last = max(paths, key=lambda path: models[path].training.get("updates", 0))
    expected = _identity(models[last], checkpoints[last]["cfg"])
    for path in paths:
        found = _identity(models[path], checkpoints[path]["cfg"])
        for name in {**expected, **found}:
            if found.get(name) != expected.get(name):
                raise InputError(path, f"is not the same model as {last}: they differ in {name}")
    if len({model.training.get("seed") for model in models.values()}) > 1:
        logger.warning(
            "These runs had different seeds. Only fine-tunings of one model average well."
        )
    if any(model.reranker for model in models.values()):
        logger.warning("The reranker is left out; `kibitz fit-reranker` fits one to the average.")

    averaged = checkpoints[last] | {
        "model": _mean_weights([model.weights for model in models.values()], models[last].weights),
        "cfg": config_without_paths(checkpoints[last]["cfg"]),
    }
    # These belong to the last checkpoint's own weights.
    for key in (RERANKER_KEY, "last_optimizer_state"):
        averaged.pop(key, None)
    for key in ("val_loss", "best", "ema", "ema_fp32_params"):
        averaged["extra_state"].pop(key, None)
    write_checkpoint(out, averaged)


def is_average(path: Path) -> bool:
    """Tell whether a file is as `average_checkpoints` leaves it. Training always notes a loss."""
    checkpoint = read_checkpoint(path)
    with suppress(KeyError, TypeError, IndexError):
        is_bare = not {RERANKER_KEY, "last_optimizer_state"} & set(checkpoint)
        is_ours = "profile" in checkpoint["task_state"]
        return is_ours and is_bare and "val_loss" not in checkpoint["extra_state"]
    return False


def _identity(model: SavedModel, config: dict[str, Any]) -> dict[str, Any]:
    """Return what must be equal in checkpoints of one model. A resumed run may change the rest."""
    settings = model.settings | stored_settings(model.settings)
    if isinstance(model.config, Namespace):  # it also holds every other flag of the run
        others = {name for group in config.values() if isinstance(group, dict) for name in group}
        others |= {*config, "no_seed_provided"}
        settings = {name: value for name, value in settings.items() if name not in others}
    flags = {
        f"--{name.replace('_', '-')}": value
        for name, value in (settings | model.inputs).items()
        if "dropout" not in name and name != "_name"
    }
    return {
        "architecture": model.settings["_name"],
        "task": model.profile.task,
        "vocabulary": model.profile.vocabulary.symbols,
        "sentiment classes": model.profile.sentiments,
        "frame encoder": model.profile.frame_encoder,
        **flags,
        "the shapes of their weights": {name: each.shape for name, each in model.weights.items()},
    }


def _mean_weights(
    weights: Sequence[dict[str, Tensor]], last: dict[str, Tensor]
) -> dict[str, Tensor]:
    """Average in double precision. Tied weights stay tied, and counters keep their last value."""
    means, tied = dict(last), tied_names(last)
    for name, tensor in last.items():
        if name in tied:
            means[name] = means[tied[name]]
        elif tensor.is_floating_point():
            total = sum((each[name].double() for each in weights[1:]), weights[0][name].double())
            means[name] = (total / len(weights)).to(tensor.dtype)
    return means
