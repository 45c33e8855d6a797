"""These patches make fairseq's checkpoints safe to save, to resume, and to open on their own."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils
from fairseq.file_io import PathManager
from fairseq.hub_utils import GeneratorHubInterface
from fairseq.tasks import TASK_REGISTRY
from fairseq.trainer import Trainer
from omegaconf import OmegaConf

from kibitz.corpus.profile import read_meta
from kibitz.errors import InputError
from kibitz.outputs import atomic_file
from kibitz.storage.checkpoints import read_checkpoint, read_saved
from kibitz.storage.paths import config_without_paths, without_paths
from kibitz.storage.versions import refuse_other_settings
from kibitz.training.task import CommentingTask


def apply() -> None:
    _store_no_paths()
    _copy_checkpoints_atomically()
    _check_before_resuming()
    _load_without_data()
    _give_the_hub_interface_plain_text()


def _store_no_paths() -> None:
    """Leave the trainer's folders out of a checkpoint. fairseq stores every flag."""
    state_dict = Trainer.state_dict

    @wraps(state_dict)
    def state_without_paths(trainer: Trainer) -> Any:
        state = state_dict(trainer)
        if isinstance(trainer.task, CommentingTask):
            state["cfg"] = config_without_paths(state["cfg"])
        return state

    Trainer.state_dict = state_without_paths


def _copy_checkpoints_atomically() -> None:
    """Copy to a temporary file and rename it, so that a kill leaves a checkpoint to resume."""
    copy = PathManager.copy

    def copy_whole(src_path: str, dst_path: str, overwrite: bool = False) -> bool:
        if not overwrite or PathManager.path_requires_pathmanager(dst_path):
            return copy(src_path, dst_path, overwrite)
        with atomic_file(Path(dst_path)) as unfinished:
            shutil.copyfile(src_path, unfinished)
        return True

    PathManager.copy = staticmethod(copy_whole)


def _check_before_resuming() -> None:
    """Refuse to resume on other data or settings. fairseq takes any weights whose shapes fit.

    Also forget the best score if the metric changes, so that an MRR never competes with a loss.
    """
    load = Trainer.load_checkpoint

    @wraps(load)
    def load_checked(trainer: Trainer, filename: str, *given: Any, **named: Any) -> Any:
        if not (isinstance(task := trainer.task, CommentingTask) and Path(filename).is_file()):
            return load(trainer, filename, *given, **named)
        saved = read_saved(Path(filename))
        refuse_other_settings(filename, saved, trainer.cfg.model)
        if difference := task.profile.difference_from(saved.profile):
            raise InputError(
                filename,
                f"was trained on data that differs from {task.cfg.data} in its {difference}, "
                "so it cannot be resumed; name a new --save-dir",
            )
        extra_state = load(trainer, filename, *given, **named)
        if f"validation_{trainer.cfg.checkpoint.best_checkpoint_metric}" not in saved.training:
            extra_state.pop("best", None)
        return extra_state

    Trainer.load_checkpoint = load_checked


def _load_without_data() -> None:
    """Let `from_pretrained` and its like open a checkpoint alone. fairseq reads its data first."""
    load = checkpoint_utils.load_model_ensemble_and_task

    @wraps(load)
    def load_alone(
        filenames: Sequence[str],
        arg_overrides: dict[str, Any] | None = None,
        task: Any = None,
        strict: bool = True,
        suffix: str = "",
        *given: Any,
        **named: Any,
    ) -> Any:
        if task is None and filenames:
            first = Path(str(filenames[0]).replace(".pt", f"{suffix}.pt"))
            task = _task_of(first, arg_overrides or {})
        return load(filenames, arg_overrides, task, strict, suffix, *given, **named)

    checkpoint_utils.load_model_ensemble_and_task = load_alone


def _task_of(path: Path, overrides: Mapping[str, Any]) -> Any:
    """Return the task of one of Kibitz's checkpoints. Any other file is left to fairseq."""
    try:
        profile, stored = read_saved(path).profile, read_checkpoint(path)["cfg"]["task"]
    except InputError:
        return None
    if isinstance(overrides.get("task"), dict):  # fairseq also takes them under a group's name
        overrides = overrides["task"]
    data = overrides.get("data") or stored["data"]
    task_class, settings = TASK_REGISTRY[profile.task], without_paths(stored) | dict(overrides)
    own = {f.name: settings[f.name] for f in fields(task_class.config_class) if f.name in settings}
    is_data = data and (read_meta(Path(data)) or any(Path(data).glob("dict.*.txt")))
    # When no data is named, `from_pretrained` passes the model's own folder as the data.
    is_named = overrides.get("data") and Path(data).absolute() not in path.absolute().parents
    if is_data or is_named:
        return task_class.setup_task(OmegaConf.create(own | {"data": str(data)}))
    return task_class(own | {"data": ""}, profile)


def _give_the_hub_interface_plain_text() -> None:
    """Have what `from_pretrained` returns use the model's tokenizer. fairseq splits at spaces."""
    encode, decode = GeneratorHubInterface.encode, GeneratorHubInterface.decode

    @wraps(encode)
    def encode_text(hub: Any, sentence: str) -> Any:
        if not isinstance(hub.task, CommentingTask):
            return encode(hub, sentence)
        [tokens], _ = hub.task.get_interactive_tokens_and_lengths([sentence], hub.apply_bpe)
        return tokens

    @wraps(decode)
    def decode_text(hub: Any, tokens: torch.Tensor) -> Any:
        if not isinstance(hub.task, CommentingTask) or hub.bpe is not None:
            return decode(hub, tokens)
        return hub.task.profile.vocabulary.decode(tokens.tolist())

    GeneratorHubInterface.encode, GeneratorHubInterface.decode = encode_text, decode_text
