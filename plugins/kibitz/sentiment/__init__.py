"""This package holds the labellers, which put texts in ordered sentiment classes."""

import os.path
import re
from pathlib import Path

from kibitz.errors import InputError
from kibitz.sentiment.hub import HubLabeller
from kibitz.sentiment.labeller import Labeller, Labels, class_index, class_names
from kibitz.sentiment.lexicon import DEFAULT_ADVICE, LexiconLabeller
from kibitz.sentiment.linear import LinearLabeller, is_linear_labeller

__all__ = ["DEFAULT_ADVICE", "Labeller", "Labels", "class_index", "class_names", "load_labeller"]

_CHOICES = (
    "a labeller is `default`, a folder made by `kibitz label --fit`, "
    "or a Hugging Face classifier's folder or OWNER/NAME"
)


def load_labeller(spec: str | None) -> Labeller:
    """Load `default`, a fitted folder, or a Hugging Face model with an optional `#CLASS,...`."""
    if spec is None or spec == "default":
        return LexiconLabeller()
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


def _is_hub_name(source: str) -> bool:
    """Match OWNER/NAME. If OWNER is a local folder, it is a mistyped path and not a hub name."""
    return bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", source)) and not Path(source).parent.is_dir()
