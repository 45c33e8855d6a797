"""This module exports a checkpoint as a folder that can be handed on, with its model card."""

import logging
import re
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import kibitz.training.registry  # noqa: F401
from kibitz.corpus import moments
from kibitz.errors import KibitzError
from kibitz.outputs import atomic_folder
from kibitz.training.checkpoints import load_checkpoint, read_saved
from kibitz.training.exported import (
    CARD,
    FORMAT_VERSION,
    SavedModel,
    is_only_an_export,
    write_exported,
)

logger = logging.getLogger(__name__)

# A Namespace holds every flag of the training run; these are the model's own.
_SIZES = re.compile(r"base_arch|dropout|(en|de)coder_.*(dim|size|layers|heads)|latent_(dim|prior)")

_CARD_TEMPLATE = """\
# {arch}, a Kibitz model

It {does}. **Its output is generated: no person wrote it.** Mark it so wherever you show it.

    kibitz {command}
    kibitz serve THIS_FOLDER

It has {parameters:,} parameters, in export format {version}. The weights are safetensors, and \
opening the folder runs no code.

## Data

{about}

{data}

## Settings

{settings}

Training:

{training}

## Limits

- It imitates its training comments, with their language, topics, bias and abuse, and can repeat \
one word for word. `dict.txt` lists their words, which may include names.
- It knows no facts, and checks nothing that it writes. `--block-words` keeps listed words out, \
and is no moderation.
- It reads {max_context_tokens} tokens of input at most, and writes {max_comment_tokens}. It can \
neither read nor write a token that is not in `dict.txt`.
- A comment's sentiment is the class that was asked for, not a judgement of the text.
- This card holds no measure of quality; `kibitz evaluate` gives those.
"""
_NOT_DESCRIBED = "The source and licence of the data were not given (`kibitz export --about`)."


def export_model(
    source: Path, out: Path, about: str | None = None, frame_encoder: str | None = None
) -> None:
    """Export `source` to `out`. `about` describes its data; `frame_encoder` renames its encoder."""
    saved, (_, model) = read_saved(source), load_checkpoint(source)
    if frame_encoder:
        if not saved.profile.frame_dim:
            raise KibitzError("this model takes no frames, so it has no --frame-encoder")
        saved = replace(saved, profile=replace(saved.profile, frame_encoder=frame_encoder))
    if Path(saved.profile.frame_encoder or "").is_absolute():
        logger.warning(
            "config.json names the frame encoder by its path on this machine, %s. To hand the "
            "model on, give its hub name with --frame-encoder.",
            saved.profile.frame_encoder,
        )
    with atomic_folder(out, is_only_an_export) as folder:
        write_exported(folder, saved)
        (folder / CARD).write_text(model_card(saved, model, about), encoding="utf-8")


def model_card(saved: SavedModel, model: Any, about: str | None = None) -> str:
    """Return the Markdown for an exported folder's README."""
    is_video = saved.profile.task == moments.TASK
    verb = "writes and ranks" if getattr(model, "writes", True) else "ranks"
    sizes = {
        name: value
        for name, value in saved.settings.items()
        if name != "_name" and (not isinstance(saved.config, Namespace) or _SIZES.fullmatch(name))
    }
    return _CARD_TEMPLATE.format(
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
        settings=_markdown_table(sizes | saved.inputs),
        training=_markdown_table(saved.training),
        **saved.inputs,
    )


def _data_facts(saved: SavedModel) -> dict[str, Any]:
    profile, encoder = saved.profile, saved.profile.frame_encoder
    if encoder and Path(encoder).is_absolute():
        encoder = "a local ResNet"
    frames = f"{profile.frame_dim} features each, by {encoder or 'an encoder that is not known'}"
    return {
        "task": profile.task,
        "tokenizer": profile.vocabulary.tokenizer.name,
        "dictionary": f"{len(profile.vocabulary):,} tokens",
        "their occurrences": f"{sum(profile.vocabulary.counts.values()):,}",
        "sentiment classes": ", ".join(profile.sentiments) or "none",
        "frames": frames if profile.frame_dim else "none",
    }


def _markdown_table(rows: Mapping[str, Any]) -> str:
    lines = [f"| {name} | {value} |" for name, value in rows.items() if value is not None]
    return "\n".join(["| Name | Value |", "| --- | --- |", *lines])
