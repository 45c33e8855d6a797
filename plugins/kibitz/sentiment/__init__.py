"""This package holds the labellers, which put texts in ordered sentiment classes."""

import os.path
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kibitz.errors import InputError
from kibitz.sentiment.hub import HubLabeller
from kibitz.sentiment.labeller import Labeller, Labels, class_index, class_names
from kibitz.sentiment.lexicon import LexiconLabeller
from kibitz.sentiment.linear import LinearLabeller, is_linear_labeller
from kibitz.sentiment.pysenti_lists import PysentiLabeller

__all__ = ["Labeller", "Labels", "class_index", "class_names", "load_labeller", "stored_spec"]

_CHOICES = (
    "a labeller is `default`, `pysenti`, a folder made by `kibitz label --fit`, "
    "or a Hugging Face classifier's folder or OWNER/NAME"
)


def load_labeller(spec: str | None) -> Labeller:
    """Load a built-in labeller, a fitted folder, or a Hugging Face model with any `#CLASS,...`."""
    if spec is None or spec in ("default", LexiconLabeller.name):
        return LexiconLabeller()
    if spec == PysentiLabeller.name:
        return PysentiLabeller()
    source, output_classes = os.path.expanduser(spec), []  # noqa: PTH111 (Path raises on `~typo`)
    if is_linear_labeller(Path(source)):
        return LinearLabeller.load(Path(source))
    if "#" in source and not Path(source).exists():
        source, _, stated = source.rpartition("#")
        output_classes = stated.split(",")
    if (Path(source) / "config.json").is_file() or _is_hub_name(source):
        return HubLabeller(source, output_classes)
    problem = "holds no labeller" if Path(source).exists() else "no such folder"
    raise InputError(spec, f"{problem}; {_CHOICES}")


def stored_spec(made_with: Mapping[str, Any]) -> str | None:
    """Return the spec of the labeller that made some prepared data, from its `made_with` record."""
    if made_with.get("labeller") == "default":  # later defaults have a number in their name
        return PysentiLabeller.name
    return made_with.get("labeller_source")


def _is_hub_name(source: str) -> bool:
    """Match OWNER/NAME. If OWNER is a local folder, it is a mistyped path and not a hub name."""
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)) and not Path(source).parent.is_dir()
