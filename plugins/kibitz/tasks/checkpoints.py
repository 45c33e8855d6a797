"""Opening a checkpoint, with nothing from the folder that it was trained on."""

import ast
import pickle
from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from fairseq.tasks import TASK_REGISTRY
from omegaconf import OmegaConf

from kibitz.corpus.profile import Profile
from kibitz.errors import InputError, KibitzError

_PATHS = ("data", "_dir", "_logdir", "_file", "_path", "_model")


def read_checkpoint(path: Path) -> Any:
    if not path.is_file():
        raise InputError(path, "is not a file; name a checkpoint, such as checkpoint_last.pt")
    try:
        # Mapped, so that the optimizer's state, two thirds of the file, is never read.
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise InputError(path, "holds objects that could run code, so it is not opened") from error
    except (RuntimeError, EOFError, OSError) as error:
        raise InputError(path, "is not a checkpoint, or is damaged") from error


def load_checkpoint(path: Path) -> tuple[Any, Any]:
    """The task and the model, on the CPU and ready for inference."""
    checkpoint = read_checkpoint(path)
    try:
        saved, config = checkpoint["task_state"], checkpoint["cfg"]["model"]
        profile = Profile.from_state(saved["profile"], path)
        task = TASK_REGISTRY[profile.task](saved["inputs"] | {"seed": 1}, profile)
        if isinstance(config, dict):  # fairseq's older models have a Namespace
            config = OmegaConf.create(config)
        model = task.build_model(config, from_checkpoint=True)
        model.load_state_dict(checkpoint["model"], model_cfg=config)
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(path, "is not a checkpoint of one of Kibitz's tasks") from error
    except (AssertionError, RuntimeError) as error:
        raise InputError(
            path, "holds a model that is not registered here, or weights that do not fit it"
        ) from error
    return task, model.eval()


def refuse_code(config: Any) -> None:
    """fairseq's own models pass some of their settings to `eval`."""
    settings = (
        vars(config)
        if isinstance(config, Namespace)
        else OmegaConf.to_container(config, resolve=True)
    )
    _refuse_code_in("model", settings)


def _refuse_code_in(name: str, value: Any) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            _refuse_code_in(str(key), item)
    elif isinstance(value, list | tuple):
        for item in value:
            _refuse_code_in(name, item)
    elif isinstance(value, str | bytes) and not name.endswith(_PATHS) and _is_code(value):
        raise KibitzError(f"the checkpoint's setting {name} holds code, so it is not opened")


def _is_code(source: str | bytes) -> bool:
    try:
        tree = ast.parse(source.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return any(
        isinstance(node, ast.Call | ast.comprehension | ast.Lambda) for node in ast.walk(tree)
    )
