"""This module opens a checkpoint or an export of any version, with nothing from its data folder."""

import ast
import io
import pickle
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import TASK_REGISTRY
from omegaconf import OmegaConf, open_dict

from kibitz.core import CommentModel
from kibitz.corpus.profile import Profile
from kibitz.errors import InputError, KibitzError
from kibitz.outputs import atomic_file
from kibitz.training.exported import SavedModel, read_exported
from kibitz.training.stored_paths import is_path, without_paths

RERANKER_KEY = "kibitz_reranker"
# A run that starts from a stored model takes these over. They say which weights it adds to.
_INHERITED = ("backbone", "backbone_revision", "lora_rank")
# Version 1 had none of these settings, and its models compute as with these values.
_VERSION_1 = {
    "word_vectors": "random",
    "first_weights": "random",
    "output_layer": "separate",
    "lstm_residual": "off",
}
# A model that does not name this input was taught that a cut comment ends where it was cut.
EARLIER_INPUTS = {"end_cut_candidates": True}
# Version 1's `_small` recipes had these values. A run that began with one goes on with it.
_VERSION_1_RECIPES: dict[str, list[Any]]
_VERSION_1_RECIPES = {"context_dropout": [0.0], "lr": [[3e-3]], "max_update": [4000, 2500]}


def load_checkpoint(path: Path) -> tuple[Any, Any]:
    """Return the task and the model of a checkpoint or an export, on the CPU, for inference."""
    return build_saved(read_saved(path), path)


def build_saved(saved: SavedModel, path: Path) -> tuple[Any, Any]:
    try:
        inputs = EARLIER_INPUTS | saved.inputs | {"seed": 1}
        task = TASK_REGISTRY[saved.profile.task](inputs, saved.profile)
        config = OmegaConf.create(saved.config) if isinstance(saved.config, dict) else saved.config
        with torch.random.fork_rng(devices=[]):  # the first weights are drawn, and then replaced
            model = task.build_model(config, from_checkpoint=True)
        model.load_state_dict(saved.weights, model_cfg=config)
    except (KeyError, TypeError, IndexError, ValueError, AttributeError) as error:
        raise InputError(path, "has settings that Kibitz cannot build a model from") from error
    except (AssertionError, RuntimeError) as error:
        raise InputError(
            path, "holds a model that is not registered here, or weights that do not fit it"
        ) from error
    if isinstance(model, CommentModel):
        model.finish_training()
    return task, model.eval()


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


def store_reranker(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    """Add a reranker to a checkpoint. More training writes a new checkpoint, without it."""
    write_checkpoint(path, read_checkpoint(path) | {RERANKER_KEY: tensors})


def write_checkpoint(path: Path, checkpoint: dict[str, Any]) -> None:
    torch.save(checkpoint, content := io.BytesIO())  # torch would hide a full disk's OSError
    with atomic_file(path) as unfinished:
        unfinished.write_bytes(content.getbuffer())


def _saved_in_checkpoint(path: Path) -> SavedModel:
    checkpoint = read_checkpoint(path)
    try:
        state, config = checkpoint["task_state"], checkpoint["cfg"]["model"]
        profile = Profile.from_state(state["profile"], path)
        weights, facts = checkpoint["model"], _training_facts(checkpoint)
        return SavedModel(
            profile, state["inputs"], config, weights, facts, checkpoint.get(RERANKER_KEY)
        )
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


def later_settings(architecture: str) -> dict[str, Any]:
    """Return the architecture's settings that version 1 lacked, with today's defaults."""
    config_class = getattr(ARCH_MODEL_REGISTRY.get(architecture), "config_class", None)
    declared = fields(config_class) if config_class else ()
    return {each.name: each.default for each in declared if each.name in _VERSION_1}


def stored_settings(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the values of `later_settings` that a stored model of any version has."""
    names = later_settings(settings["_name"])
    return {name: str(settings.get(name, _VERSION_1[name])) for name in names}


def settings_to_keep(saved: SavedModel, architecture: str) -> dict[str, Any]:
    """Return the flags that a run must take over from the stored model that it starts from."""
    trained, used = stored_settings(saved.settings), saved.inputs | saved.training
    kept = {name: trained[name] for name in later_settings(architecture) if name in trained}
    if kept and architecture.endswith("_small") and _VERSION_1.items() >= trained.items():
        kept |= {k: used[k] for k, first in _VERSION_1_RECIPES.items() if used.get(k) in first}
    return kept | {name: saved.settings[name] for name in _INHERITED if name in saved.settings}


def refuse_other_settings(path: str, saved: SavedModel, config: Any) -> None:
    """Refuse the settings under which stored weights may still load, but compute something else."""
    stored = saved.settings | stored_settings(saved.settings)
    for name in ("output_layer", "lstm_residual", "backbone_revision", "lora_rank"):
        if name in stored and str(getattr(config, name, stored[name])) != (
            value := str(stored[name])
        ):
            raise InputError(
                path, f"was trained with --{name.replace('_', '-')} {value}; keep that"
            )


def fill_in_settings(config: Any, stored: bool) -> None:
    """Write `later_settings` into a model's config, so that only version 1 lacks them."""
    if isinstance(config, Namespace):
        settings = vars(config)
        absent = stored_settings(settings) if stored else later_settings(config._name)
        settings.update(absent | settings)
    elif stored:
        with open_dict(config):
            config.update(stored_settings(config))
