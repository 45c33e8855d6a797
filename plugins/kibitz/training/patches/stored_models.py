"""These patches make fairseq's checkpoints safe to save, and to open on their own."""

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
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import TASK_REGISTRY
from fairseq.trainer import Trainer
from omegaconf import OmegaConf

from kibitz.corpus.profile import read_meta
from kibitz.errors import InputError
from kibitz.outputs import atomic_file
from kibitz.storage.checkpoints import read_checkpoint, read_saved
from kibitz.storage.paths import config_without_paths, without_paths
from kibitz.training.command_flags import flattened
from kibitz.training.patches.train_command import note_patience
from kibitz.training.task import CommentingTask


def apply() -> None:
    _store_no_paths()
    _copy_checkpoints_atomically()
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
            note_patience(state["extra_state"])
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


def _load_without_data() -> None:
    """Let `from_pretrained` and its like open a checkpoint alone. fairseq reads its data first.

    Overrides of the inputs' flags apply once the model is built, so that its weights still fit.
    """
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
        overrides = flattened(arg_overrides or {})
        if task is None and filenames:
            task = _task_of(Path(str(filenames[0]).replace(".pt", f"{suffix}.pt")), overrides)
        if not isinstance(task, CommentingTask):
            return load(filenames, arg_overrides, task, strict, suffix, *given, **named)
        for filename in filenames:
            path = Path(str(filename).replace(".pt", f"{suffix}.pt"))
            if (arch := read_saved(path).settings["_name"]) not in ARCH_MODEL_REGISTRY:
                raise InputError(path, f"holds a {arch}; name its plugin's folder as --user-dir")
        try:
            loaded = load(filenames, arg_overrides, task, strict, suffix, *given, **named)
        except (RuntimeError, KeyError, ValueError) as error:
            if not overrides:
                raise
            raise InputError(filenames[0], "does not fit the overrides of its settings") from error
        task.change_inputs(overrides)
        return loaded

    checkpoint_utils.load_model_ensemble_and_task = load_alone


def _task_of(path: Path, overrides: Mapping[str, Any]) -> Any:
    """Return the task of one of Kibitz's checkpoints. Any other file is left to fairseq."""
    try:
        profile, stored = read_saved(path).profile, read_checkpoint(path)["cfg"]["task"]
    except InputError:
        return None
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
