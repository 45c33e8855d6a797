"""Opening a checkpoint, with nothing from the folder that it was trained on."""

import pickle
from pathlib import Path
from typing import Any

import torch
from fairseq.tasks import TASK_REGISTRY
from omegaconf import OmegaConf

import kibitz.plugins  # noqa: F401
from kibitz.corpus import moments
from kibitz.corpus.profile import Profile
from kibitz.errors import InputError
from kibitz.inference.commenter import Commenter
from kibitz.inference.writer import Writer

_WRITERS: dict[str, type[Writer]] = {moments.TASK: Commenter}


def load_model(path: Path, device: str | None = None) -> Writer:
    checkpoint = _read(path)
    try:
        saved, config = checkpoint["task_state"], checkpoint["cfg"]
        profile = Profile.from_state(saved["profile"], path)
        writer, task_class = _WRITERS[profile.task], TASK_REGISTRY[profile.task]
        task = task_class(saved["inputs"] | {"seed": 1, "tensorboard_logdir": None}, profile)
        model_config = config["model"]  # a Namespace, for fairseq's older models
        if isinstance(model_config, dict):
            model_config = OmegaConf.create(model_config)
        model = task.build_model(model_config, from_checkpoint=True)
        model.load_state_dict(checkpoint["model"], model_cfg=model_config)
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(path, "is not a checkpoint of one of Kibitz's tasks") from error
    except (AssertionError, RuntimeError) as error:
        raise InputError(
            path, "holds a model that is not registered here, or weights that do not fit it"
        ) from error
    return writer(task, model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")).eval())


def _read(path: Path) -> Any:
    if not path.is_file():
        raise InputError(path, "is not a file; name a checkpoint, such as checkpoint_last.pt")
    try:
        # Mapped, so that the optimizer's state, two thirds of the file, is never read.
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise InputError(path, "holds objects that could run code, so it is not opened") from error
    except (RuntimeError, EOFError, OSError) as error:
        raise InputError(path, "is not a checkpoint, or is damaged") from error
