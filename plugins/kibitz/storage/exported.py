"""This module writes and reads an exported model: safetensors, JSON and text, with no pickle."""

import json
import logging
import os
import re
from argparse import Namespace
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from kibitz.corpus.profile import Profile
from kibitz.errors import InputError, import_extra
from kibitz.media.cache import store
from kibitz.outputs import cache_folder

logger = logging.getLogger(__name__)

FORMAT, FORMAT_VERSION = "kibitz-model", 3
CARD, INDEX, RERANKER = "README.md", "comment-index.safetensors", "reranker.safetensors"
CONFIG, _WEIGHTS, _DICTIONARY, _TOKENIZER = NEEDED = (
    "config.json",
    "model.safetensors",
    "dict.txt",
    "tokenizer.model",
)
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(?<!\.pt)", re.ASCII)
# These settings may name a folder of the exporting machine, which the model cannot do without.
_FOLDERS = (("profile", "frame_encoder"), ("model", "backbone"))


@dataclass(frozen=True)
class SavedModel:
    """A SavedModel is what a checkpoint and an exported folder both hold."""

    profile: Profile
    inputs: dict[str, Any]  # the task's flags that shape the input
    config: dict[str, Any] | Namespace  # fairseq's older models have a Namespace
    weights: dict[str, Tensor]
    training: dict[str, Any]  # for the model card alone
    reranker: dict[str, Tensor] | None = None
    corpus: str | None = None  # the `corpus_digest` of a checkpoint's training data

    @property
    def settings(self) -> dict[str, Any]:
        return vars(self.config) if isinstance(self.config, Namespace) else self.config


def write_exported(folder: Path, saved: SavedModel) -> None:
    profile = saved.profile.state()
    (folder / _DICTIONARY).write_bytes(profile.pop("dictionary").encode())
    (folder / _TOKENIZER).write_bytes(bytes.fromhex(profile.pop("tokenizer_model")))
    tied = tied_names(saved.weights)
    # Cloned, since safetensors refuses views of one storage, such as a GPU-trained LSTM's weights.
    own = {name: each.contiguous().clone() for name, each in saved.weights.items()}
    (folder / _WEIGHTS).write_bytes(
        safetensors.torch.save({name: own[name] for name in own if name not in tied})
    )
    if saved.reranker:
        tensors = {name: each.clone() for name, each in saved.reranker.items()}
        (folder / RERANKER).write_bytes(safetensors.torch.save(tensors))
    config = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "profile": profile,
        "inputs": saved.inputs,
        "training": saved.training,
        "tied_weights": tied,
        "has_reranker": bool(saved.reranker),
        "model_is_namespace": isinstance(saved.config, Namespace),
        "model": dict(saved.settings),
    }
    _hide_folders(config)
    (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n")


def _hide_folders(config: dict[str, Any]) -> None:
    """Leave only a folder's last name in the config. This machine's cache keeps its whole path."""
    for group, name in _FOLDERS:
        if (folder := Path(config[group].get(name) or "")).is_absolute():
            key = sha256(bytes(folder)).hexdigest()
            store(cache_folder("folders") / key, bytes(folder))
            config[group][name], config[f"{name}_key"] = f"./{folder.name}", key
            logger.warning(
                "The %s is a folder of this machine, so others need a copy of %s.",
                name.replace("_", " "),
                folder.name,
            )


def _find_folders(config: dict[str, Any]) -> None:
    for group, name in _FOLDERS:
        key = config.get(f"{name}_key", "")
        if key.isalnum() and os.access(entry := cache_folder("folders") / key, os.R_OK):
            config[group][name] = os.fsdecode(entry.read_bytes())


def locate(model: Path) -> Path:
    """Return a model's path. `OWNER/NAME`, where there is no folder OWNER, is on the hub."""
    if model.parent.exists() or not _HUB_NAME.fullmatch(name := model.as_posix()):
        return model
    hub = import_extra("huggingface_hub", "hub")
    try:
        return Path(hub.snapshot_download(name, allow_patterns=[*NEEDED, RERANKER, INDEX]))
    except (OSError, ValueError) as error:
        problem = (
            "is not a file or a folder, nor a model that the Hugging Face hub or its cache has"
        )
        raise InputError(name, problem) from error


def read_exported(folder: Path) -> SavedModel:
    config = read_config(folder)
    if config is None:
        raise InputError(
            folder,
            f"has no {CONFIG} from `kibitz export`; name an exported folder, or a checkpoint "
            "such as checkpoint_last.pt",
        )
    try:
        if config["format_version"] > FORMAT_VERSION:
            raise InputError(
                folder,
                f"has format version {config['format_version']}, and this Kibitz reads up to "
                f"{FORMAT_VERSION}; upgrade Kibitz",
            )
        reranker = [RERANKER] if config.get("has_reranker") else []
        if missing := [name for name in (*NEEDED, *reranker) if not (folder / name).is_file()]:
            raise InputError(folder, f"lacks {' and '.join(missing)}; copy the whole folder")
        files = {
            "dictionary": (folder / _DICTIONARY).read_bytes().decode().replace("\r\n", "\n"),
            "tokenizer_model": (folder / _TOKENIZER).read_bytes().hex(),
        }
        _find_folders(config)
        weights = safetensors.torch.load_file(folder / _WEIGHTS)
        return SavedModel(
            Profile.from_state(config["profile"] | files, folder),
            config["inputs"],
            Namespace(**config["model"]) if config["model_is_namespace"] else dict(config["model"]),
            weights | {name: weights[first] for name, first in config["tied_weights"].items()},
            config["training"],
            safetensors.torch.load_file(folder / RERANKER) if reranker else None,
        )
    except (KeyError, TypeError, ValueError, AttributeError, safetensors.SafetensorError) as error:
        raise InputError(folder, f"is damaged ({type(error).__name__}: {error})") from error


def read_config(folder: Path) -> dict[str, Any] | None:
    """Return the folder's config.json, or None if no export wrote one there."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
    except FileNotFoundError:
        return None
    except (ValueError, RecursionError) as error:
        raise InputError(folder / CONFIG, "is not JSON") from error
    return config if isinstance(config, dict) and config.get("format") == FORMAT else None


def tied_names(weights: dict[str, Tensor]) -> dict[str, str]:
    """Map the name of each tied tensor to the first name that the same tensor has."""
    firsts: dict[tuple[Any, ...], str] = {}
    names = {
        name: firsts.setdefault((each.data_ptr(), each.dtype, each.shape, each.stride()), name)
        for name, each in weights.items()
    }
    return {name: first for name, first in names.items() if name != first}
