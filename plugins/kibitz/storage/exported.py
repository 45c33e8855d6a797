"""This module writes and reads an exported model: safetensors, JSON and text, with no pickle."""

import json
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from kibitz.corpus.profile import Profile
from kibitz.errors import InputError

FORMAT, FORMAT_VERSION = "kibitz-model", 2
CARD, INDEX, RERANKER = "README.md", "comment-index.safetensors", "reranker.safetensors"
CONFIG, _WEIGHTS, _DICTIONARY, _TOKENIZER = NEEDED = (
    "config.json",
    "model.safetensors",
    "dict.txt",
    "tokenizer.model",
)


@dataclass(frozen=True)
class SavedModel:
    """A SavedModel is what a checkpoint and an exported folder both hold."""

    profile: Profile
    inputs: dict[str, Any]  # the task's flags that shape the input
    config: dict[str, Any] | Namespace  # fairseq's older models have a Namespace
    weights: dict[str, Tensor]
    training: dict[str, Any]  # for the model card alone
    reranker: dict[str, Tensor] | None = None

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
        "model": saved.settings,
    }
    (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n")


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
