"""This module exports a checkpoint as a folder that can be handed on, with its model card."""

import hashlib
import json
import logging
import re
import shutil
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from kibitz.core import CommentModel
from kibitz.corpus import moments
from kibitz.errors import InputError, KibitzError
from kibitz.outputs import atomic_folder
from kibitz.storage.additions import Arrays, find_index, names_its_owner, read_index, store_index
from kibitz.storage.checkpoints import build_saved, read_saved
from kibitz.storage.exported import (
    CARD,
    CONFIG,
    FORMAT_VERSION,
    INDEX,
    NEEDED,
    RERANKER,
    SavedModel,
    locate,
    read_config,
    write_exported,
)
from kibitz.storage.versions import refuse_unowned_index

logger = logging.getLogger(__name__)

_CARD_DIGEST, _EARLIER_CARD = "card_sha256", "README.earlier.md"

# A Namespace holds every flag of the training run; these are the model's own.
_SIZES = re.compile(r"base_arch|dropout|(en|de)coder_.*(dim|size|layers|heads)|latent_(dim|prior)")

_CARD_TEMPLATE = Path(__file__).with_name("data") / "card.md"
_HOLDS_COMMENTS = (
    f"{INDEX} holds the training comments word for word, as real people wrote them. Hand it on "
    "only if you may publish those."
)
_NOT_DESCRIBED = "The source and licence of the data were not given (`kibitz export --about`)."


def export_model(
    source: Path,
    out: Path,
    about: str | None = None,
    frame_encoder: str | None = None,
    with_index: bool = False,
) -> None:
    """Export `source` to `out`. `about` describes its data; `frame_encoder` renames its encoder."""
    saved = read_saved(source := locate(source))
    _, model = build_saved(saved, source)
    index = _index_to_hand_on(source, saved) if with_index else None
    if frame_encoder:
        if not saved.profile.frame_dim:
            raise KibitzError("this model takes no frames, so it has no --frame-encoder")
        saved = replace(saved, profile=replace(saved.profile, frame_encoder=frame_encoder))
    with atomic_folder(out, _is_exported_file) as folder:
        write_exported(folder, saved)
        card = model_card(saved, model, about)
        if index:
            store_index(folder, saved, index)
            logger.warning(_HOLDS_COMMENTS)
            card += f"- **{_HOLDS_COMMENTS}**\n"
        (folder / CARD).write_text(card, encoding="utf-8")
        config = _exported_config(folder) | {_CARD_DIGEST: _digest(folder / CARD)}
        (folder / CONFIG).write_text(json.dumps(config, indent=2) + "\n")
        _keep_earlier_card(out, folder)


def _index_to_hand_on(source: Path, saved: SavedModel) -> Arrays:
    try:
        if not (path := find_index(source, saved)):
            raise InputError(source, "has no index")
    except InputError as error:
        raise KibitzError(f"{error}; make one with `kibitz index DATA CHECKPOINT`") from error
    if not names_its_owner(path):
        refuse_unowned_index(path)
    return read_index(path)


def _keep_earlier_card(out: Path, folder: Path) -> None:
    """Carry over a card of the first release, as nothing shows whether a user has added to it."""
    if (out / _EARLIER_CARD).is_file():
        shutil.copyfile(out / _EARLIER_CARD, folder / _EARLIER_CARD)
    elif (out / CARD).is_file() and _CARD_DIGEST not in _exported_config(out):
        shutil.copyfile(out / CARD, folder / _EARLIER_CARD)
        logger.warning(
            "The earlier model card is kept as %s. Delete it if you added nothing to it.",
            out / _EARLIER_CARD,
        )


def _exported_config(folder: Path) -> dict[str, Any]:
    """Return the folder's config.json if an export wrote it, and else nothing."""
    try:
        return read_config(folder) or {}
    except (OSError, InputError):
        return {}


def _is_exported_file(path: Path) -> bool:
    """Return whether an export wrote this file. A model card that was edited is the user's."""
    if not (config := _exported_config(path.parent)):
        return False
    if path.name == _EARLIER_CARD:
        return _CARD_DIGEST in config  # each later export carries it over
    if path.name == CARD:
        if _CARD_DIGEST in config:
            return bool(config[_CARD_DIGEST] == _digest(path))
        return b", a Kibitz model" in path.read_bytes()  # the first release kept no digest
    if path.name == RERANKER:
        return bool(config.get("has_reranker"))
    return path.name in (*NEEDED, INDEX)  # `kibitz index` can add the index later


def _digest(card: Path) -> str:
    return hashlib.sha256(card.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def model_card(saved: SavedModel, model: CommentModel, about: str | None = None) -> str:
    """Return the Markdown for an exported folder's README."""
    is_video = saved.profile.task == moments.TASK
    verb = "writes and ranks" if model.writes else "ranks"
    sizes = {
        name: _public(value)
        for name, value in saved.settings.items()
        if name != "_name" and (not isinstance(saved.config, Namespace) or _SIZES.fullmatch(name))
    }
    metadata = {"library_name": "kibitz", "pipeline_tag": "text-generation"}
    if (backbone := saved.settings.get("backbone")) and backbone == _public(backbone):
        metadata["base_model"] = backbone
    return _CARD_TEMPLATE.read_text("utf-8").format(
        metadata=yaml.safe_dump(metadata | {"tags": [saved.settings["_name"], saved.profile.task]}),
        arch=saved.settings["_name"],
        does=f"{verb} {'comments for a moment of a video' if is_video else 'replies to a post'}",
        command=(
            "comment THIS_FOLDER --video VIDEO --comments COMMENTS --out track.xml"
            if is_video
            else 'reply THIS_FOLDER "a post"'
        ),
        parameters=sum(each.numel() for each in model.parameters()),
        version=FORMAT_VERSION,
        about=about or _NOT_DESCRIBED,
        data=_markdown_table(_data_facts(saved)),
        settings=_markdown_table(
            sizes | saved.inputs | {"reranker": saved.reranker and "included"}
        ),
        training=_markdown_table(saved.training),
        **saved.inputs,
    )


def _public(value: Any) -> Any:
    return "a local folder" if isinstance(value, str) and Path(value).is_absolute() else value


def _data_facts(saved: SavedModel) -> dict[str, Any]:
    profile, encoder = saved.profile, _public(saved.profile.frame_encoder)
    reads_speech = saved.inputs.get("speech") and saved.inputs.get("speech_lines")
    frames = f"{profile.frame_dim} features each, by {encoder or 'an encoder that is not known'}"
    return {
        "task": profile.task,
        "tokenizer": profile.vocabulary.tokenizer.name,
        "dictionary": f"{len(profile.vocabulary):,} tokens",
        "their occurrences": f"{sum(profile.vocabulary.counts.values()):,}",
        "sentiment classes": ", ".join(profile.sentiments) or "none",
        "frames": frames if profile.frame_dim else "none",
        "speech": "subtitles or transcripts" if profile.has_speech and reads_speech else None,
    }


def _markdown_table(rows: Mapping[str, Any]) -> str:
    lines = (f"| {name} | {value} |" for name, value in rows.items() if value is not None)
    return "\n".join(["| Name | Value |", "| --- | --- |", *lines])
