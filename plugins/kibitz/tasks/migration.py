"""Reading a checkpoint or an exported folder of format version 1."""

from argparse import Namespace
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from fairseq.models import ARCH_MODEL_REGISTRY
from omegaconf import open_dict

# Version 1 had none of these settings, and its models compute as with these values.
_VERSION_1 = {
    "word_vectors": "random",
    "first_weights": "random",
    "output_layer": "separate",
    "lstm_residual": "off",
}


def later_settings(architecture: str) -> dict[str, Any]:
    """The architecture's settings that version 1 lacked, with today's defaults."""
    config_class = getattr(ARCH_MODEL_REGISTRY.get(architecture), "config_class", None)
    declared = fields(config_class) if config_class else ()
    return {each.name: each.default for each in declared if each.name in _VERSION_1}


def as_trained(settings: Mapping[str, Any]) -> dict[str, str]:
    """The values of those settings in a stored model of any version."""
    names = later_settings(settings["_name"])
    return {name: str(settings.get(name, _VERSION_1[name])) for name in names}


def spell_out(config: Any, stored: bool) -> None:
    """Write those settings into a model's config, so that only version 1 is without them."""
    if isinstance(config, Namespace):
        settings = vars(config)
        absent = as_trained(settings) if stored else later_settings(config._name)
        settings.update(absent | settings)
    elif stored:
        with open_dict(config):
            config.update(as_trained(config))
