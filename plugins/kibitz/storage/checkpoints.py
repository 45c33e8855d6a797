"""This module opens a checkpoint or an export of any version, with nothing from its data folder."""

import ast
import io
import pickle
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.logging import meters
from fairseq.models import ARCH_MODEL_REGISTRY
from omegaconf import OmegaConf
from torch import nn

import kibitz.models  # noqa: F401 (this registers the architectures)
from kibitz.core import CommentModel
from kibitz.core.stock import as_comment_model
from kibitz.core.task import TASKS, ModelTask
from kibitz.corpus.profile import Profile
from kibitz.errors import InputError, KibitzError
from kibitz.outputs import write_file
from kibitz.storage.exported import SavedModel, read_exported
from kibitz.storage.paths import is_path, without_paths
from kibitz.storage.versions import EARLIER_INPUTS, fill_in_settings

RERANKER_KEY = "kibitz_reranker"
UNTRAINED = "hf:"  # before the name of a backbone that is used as it is, with no checkpoint

# A checkpoint holds these plain classes. From version 2.6, torch's safe loader takes no others.
_METERS = (meters.AverageMeter, meters.SumMeter, meters.TimeMeter, meters.StopwatchMeter)
torch.serialization.add_safe_globals([Namespace, defaultdict, dict, list, *_METERS])


def build_saved(saved: SavedModel, path: Path) -> tuple[ModelTask, CommentModel]:
    """Return the task and the model that were stored at `path`, on the CPU, for inference."""
    if (name := str(saved.settings.get("_name"))) not in ARCH_MODEL_REGISTRY:
        raise InputError(
            path,
            f"has the architecture {name}, which a plugin must register: run `kibitz --user-dir "
            "PLUGIN COMMAND`, or in Python import the plugin before `kibitz.load`",
        )
    try:
        task = TASKS[saved.profile.task](EARLIER_INPUTS | saved.inputs, saved.profile)
        config = OmegaConf.create(saved.config) if isinstance(saved.config, dict) else saved.config
        refuse_code(config)
        fill_in_settings(config, stored=True)
        with torch.random.fork_rng(devices=[]):  # the first weights are drawn, and then replaced
            model = task.build_model(config, from_checkpoint=True)
        model.load_state_dict(saved.weights, model_cfg=config)
    except (KeyError, TypeError, IndexError, ValueError, AttributeError) as error:
        raise InputError(path, "has settings that Kibitz cannot build a model from") from error
    except (AssertionError, RuntimeError) as error:
        raise InputError(path, "holds weights that do not fit its architecture") from error
    model = as_comment_model(model).eval()
    model.finish_training()
    return task, model


def load_reverse_model(path: Path, forward: Profile) -> nn.Module:
    """Return the model that MMI reranks with, for a forward model of this profile."""
    saved = read_saved(path)
    _, model = build_saved(saved, path)
    if not (saved.inputs.get("reverse") and model.is_wrapper):
        raise InputError(
            path, "must be one of fairseq's own models, such as seq2seq, trained with --reverse"
        )
    if difference := forward.difference_from(saved.profile):
        raise InputError(path, f"differs from the forward model in its {difference}")
    return model.stock


def read_saved(path: Path) -> SavedModel:
    """Read a checkpoint or an export. Paths that an earlier release stored in it are dropped."""
    saved = read_exported(path) if path.is_dir() else _saved_in_checkpoint(path)
    _refuse_code_in("model", saved.settings)
    return replace(saved, config=without_paths(saved.config))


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


def corpus_digest(data: Path) -> str:
    """Return a name for a folder's comments and their splits, or "" if it is not prepared."""
    files = [data / "comments.text.npy", data / "splits.npy"]
    return "".join(sha256(np.load(file, "r")).hexdigest()[:16] for file in files if file.is_file())


def write_checkpoint(path: Path, checkpoint: dict[str, Any]) -> None:
    torch.save(checkpoint, content := io.BytesIO())  # torch would hide a full disk's OSError
    write_file(path, content.getbuffer())


def _saved_in_checkpoint(path: Path) -> SavedModel:
    checkpoint = read_checkpoint(path)
    try:
        state, config = checkpoint["task_state"], checkpoint["cfg"]["model"]
        profile = Profile.from_state(state["profile"], path)
        weights, facts = checkpoint["model"], _training_facts(checkpoint)
        added = (checkpoint.get(RERANKER_KEY), state.get("corpus"))
        return SavedModel(profile, state["inputs"], config, weights, facts, *added)
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(path, "is not a checkpoint of one of Kibitz's tasks") from error


def _training_facts(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Return what the checkpoint still tells about how the model was trained."""
    groups = {
        name: vars(group) if isinstance(group, Namespace) else group
        for name, group in checkpoint["cfg"].items()
    }
    wanted = {
        "common": ("seed",),
        "dataset": ("batch_size", "max_tokens"),
        "optimization": ("lr", "max_update", "update_freq"),
    }
    criterion = groups.get("criterion") or {}
    metric = groups.get("checkpoint", {}).get("best_checkpoint_metric", "loss")
    facts = {
        "criterion": criterion.get("_name"),
        "optimizer": (groups.get("optimizer") or {}).get("_name"),
        "updates": (checkpoint.get("optimizer_history") or [{}])[-1].get("num_updates"),
        **{flag: groups.get(name, {}).get(flag) for name in wanted for flag in wanted[name]},
        **{flag: value for flag, value in criterion.items() if type(value) in (int, float)},
    }
    known = {name: value for name, value in facts.items() if value is not None}
    return known | {f"validation_{metric}": (checkpoint.get("extra_state") or {}).get("val_loss")}


def refuse_code(config: Any) -> None:
    """Refuse settings that hold code, because fairseq's own models pass some to `eval`."""
    is_plain = isinstance(config, Namespace)
    settings = vars(config) if is_plain else OmegaConf.to_container(config, resolve=True)
    _refuse_code_in("model", settings)


def _refuse_code_in(name: str, value: Any) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            _refuse_code_in(str(key), item)
    elif isinstance(value, list | tuple):
        for item in value:
            _refuse_code_in(name, item)
    elif isinstance(value, str | bytes) and not is_path(name, value) and _is_code(value):
        raise KibitzError(f"the checkpoint's setting {name} holds code, so it is not opened")


def _is_code(source: str | bytes) -> bool:
    try:
        tree = ast.parse(source.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return any(
        isinstance(node, ast.Call | ast.comprehension | ast.Lambda) for node in ast.walk(tree)
    )
