"""From a checkpoint to a folder that can be handed on."""

import logging
from dataclasses import replace
from pathlib import Path

import kibitz.plugins  # noqa: F401
from kibitz.errors import KibitzError
from kibitz.inference.card import model_card
from kibitz.outputs import whole_folder
from kibitz.tasks.checkpoints import load_checkpoint, read_saved
from kibitz.tasks.exported import CARD, is_only_an_export, write_exported

logger = logging.getLogger(__name__)


def export_model(
    source: Path, out: Path, about: str | None = None, frame_encoder: str | None = None
) -> None:
    """`about` describes the data in the card; `frame_encoder` renames the model's own."""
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
    with whole_folder(out, is_only_an_export) as folder:
        write_exported(folder, saved)
        (folder / CARD).write_text(model_card(saved, model, about), encoding="utf-8")
