"""This module holds every rule by which a model that an earlier release stored is read today."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import open_dict

from kibitz.core.stock import default_settings
from kibitz.errors import InputError
from kibitz.storage.exported import SavedModel

_MISREAD_IF_CHANGED = (
    *("output_layer", "lstm_residual", "attention_heads"),
    *("backbone_revision", "lora_rank"),
)
# Version 1 had none of these settings, and its models compute as with these values.
_VERSION_1 = {
    "word_vectors": "random",
    "first_weights": "random",
    "output_layer": "separate",
    "lstm_residual": "off",
}
# A model that does not name this input was taught that a cut comment ends where it was cut.
EARLIER_INPUTS = {"end_cut_candidates": True}


def earlier_oversample(version: int) -> int:
    """Return the default of --oversample. Before version 3, fairseq-generate printed every draw."""
    return 1 if version < 3 else 0


def later_settings(architecture: str) -> dict[str, Any]:
    """Return the architecture's settings that version 1 lacked, with today's defaults."""
    return {name: v for name, v in default_settings(architecture).items() if name in _VERSION_1}


def stored_settings(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the values of `later_settings` that a stored model of any version has."""
    names = later_settings(settings["_name"])
    return {name: str(settings.get(name, _VERSION_1[name])) for name in names}


def refuse_other_settings(path: str, saved: SavedModel, config: Any) -> None:
    """Refuse the settings under which stored weights may still load, but compute something else."""
    stored = saved.settings | stored_settings(saved.settings)
    for name in _MISREAD_IF_CHANGED:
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


def refuse_unowned_index(index: Path) -> None:
    """Refuse to hand on an index that names no owner, if several models may be its owner."""
    names = [path.name for path in index.parent.glob("*.pt")]
    if len(names) > 1 and not all(name.startswith("checkpoint") for name in names):
        raise InputError(
            index,
            "may be for another model of its folder; run `kibitz index DATA CHECKPOINT` again",
        )
