"""This module stores what is added to a trained model: its reranker, and its index of comments.

A reranker lies inside its checkpoint. An index is a file beside it, which names its owner.
"""

from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from kibitz.corpus.profile import Profile, read_meta
from kibitz.errors import InputError
from kibitz.outputs import write_file
from kibitz.storage.checkpoints import (
    RERANKER_KEY,
    UNTRAINED,
    read_checkpoint,
    read_saved,
    write_checkpoint,
)
from kibitz.storage.data_bin import DataBin
from kibitz.storage.exported import INDEX, SavedModel

RERANKER_VERSION = 1  # of its arrays, and of the features that they weigh
INDEX_VERSION = 1
_STAMPS = ("format_version", "made_for", "owner", "corpus")

Arrays = dict[str, np.ndarray]


def read_to_extend(checkpoint: Path, data: Path) -> SavedModel:
    """Read a checkpoint that is to gain a reranker or an index, and check `data` against it."""
    if checkpoint.is_dir() or str(checkpoint).startswith(UNTRAINED):
        raise InputError(
            checkpoint,
            "is no checkpoint, and only that can gain a reranker or an index; an export of it "
            "then has them",
        )
    saved = read_saved(checkpoint)
    own = Profile.read(data) if read_meta(data) else DataBin(data, None, None).profile
    texts = replace(own, frame_dim=0)  # an index needs no frames
    if name := "task" if own.task != saved.profile.task else texts.difference_from(saved.profile):
        raise InputError(
            data,
            f"differs from the data of {checkpoint} in its {name}; prepare it with --like MODEL",
        )
    # The weights are mapped from the file, which training may write over.
    return replace(saved, weights={name: each.clone() for name, each in saved.weights.items()})


def store_reranker(path: Path, arrays: Arrays, fitted_for: SavedModel) -> None:
    """Add a reranker to a checkpoint. More training writes a new checkpoint, without it."""
    checkpoint = read_checkpoint(path)
    if _digest(checkpoint["model"]) != _digest(fitted_for.weights):
        raise InputError(path, "changed while the reranker was fitted; fit it when training ends")
    arrays = arrays | {"format_version": np.array([RERANKER_VERSION])}
    tensors = {name: torch.from_numpy(each) for name, each in arrays.items()}
    write_checkpoint(path, checkpoint | {RERANKER_KEY: tensors})


def read_reranker(path: Path, tensors: dict[str, torch.Tensor]) -> Arrays:
    if (version := int(tensors["format_version"])) > RERANKER_VERSION:
        raise InputError(path, f"has a reranker of version {version}; upgrade Kibitz")
    return {name: each.numpy().copy() for name, each in tensors.items()}


def store_index(model: Path, saved: SavedModel, arrays: Arrays, corpus: str = "") -> Path:
    """Write a model's index of `corpus`. It takes its own name if another model has the usual."""
    own, path = _index_paths(model)
    stamps = _stamps(model, saved) | {"corpus": _as_array(corpus)}
    if own.is_file():
        path = own
    elif path.is_file():
        with suppress(InputError):  # a damaged one is replaced
            path = path if _agrees(path, stamps) else own
    write_file(path, safetensors.numpy.save(arrays | stamps))
    return path


def find_index(model: Path, saved: SavedModel) -> Path | None:
    """Return the model's index, or None if there is none. Refuse one that is another model's."""
    path = next(filter(Path.is_file, _index_paths(model)), None)
    if path and not _belongs(path, model, saved):
        raise InputError(path, "was made for another model")
    return path


def read_index(path: Path, only: tuple[str, ...] = ()) -> Arrays:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names = [name for name in file.keys() if name in only or not only]  # noqa: SIM118
            arrays = {name: file.get_tensor(name) for name in names}
        if (version := int(arrays["format_version"][0])) > INDEX_VERSION:
            raise InputError(path, f"has format version {version}, from a later Kibitz")
    except (KeyError, TypeError, IndexError, safetensors.SafetensorError) as error:
        raise InputError(path, "is damaged") from error
    return arrays


def names_its_owner(index: Path) -> bool:
    return "owner" in read_index(index, _STAMPS)


def _index_paths(model: Path) -> tuple[Path, Path]:
    """Return the path of an index under the model's own name, and under the usual one."""
    if model.is_dir():
        return model / INDEX, model / INDEX
    return model.with_name(f"{model.stem}.{INDEX}"), model.with_name(INDEX)


def _belongs(index: Path, model: Path, saved: SavedModel) -> bool:
    """Tell whether an index was made for this very model, or of the corpus that it learned from.

    The second lets it serve every checkpoint of a run.
    """
    return _agrees(index, _stamps(model, saved) | {"corpus": _as_array(saved.corpus or "unknown")})


def _agrees(index: Path, stamps: Arrays) -> bool:
    """Tell whether an index has the vocabulary of `stamps`, and their owner or their corpus."""
    found = read_index(index, _STAMPS)
    is_same = {name: np.array_equal(found[name], stamps[name]) for name in found}
    # The second release named no owner, and its index serves any model that can read it.
    return is_same.get("made_for", False) and (is_same.get("corpus") or is_same.get("owner", True))


def _stamps(model: Path, saved: SavedModel) -> Arrays:
    profile, name = saved.profile, "" if model.is_dir() else model.name
    described = repr((profile.task, profile.sentiments, profile.vocabulary.symbols))
    return {
        "format_version": np.array([INDEX_VERSION]),
        "made_for": np.frombuffer(sha256(described.encode()).digest(), np.uint8),
        "owner": _as_array(_digest(saved.weights) + name),
    }


def _digest(weights: dict[str, torch.Tensor]) -> str:
    digest = sha256()
    for name in sorted(weights):
        digest.update(weights[name].contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _as_array(text: str) -> np.ndarray:
    return np.frombuffer(sha256(ascii(text).encode()).digest(), np.uint8)
