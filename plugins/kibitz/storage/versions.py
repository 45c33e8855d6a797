"""This module holds every rule by which a model that an earlier release stored is read today."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from fairseq.models import ARCH_MODEL_REGISTRY
from omegaconf import open_dict

from kibitz.errors import InputError
from kibitz.storage.exported import SavedModel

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


def refuse_unowned_index(index: Path) -> None:
    """Refuse to hand on an index that names no owner, if several models may be its owner."""
    names = [path.name for path in index.parent.glob("*.pt")]
    if len(names) > 1 and not all(name.startswith("checkpoint") for name in names):
        raise InputError(
            index,
            "may be for another model of its folder; run `kibitz index DATA CHECKPOINT` again",
        )
