"""This module declares and checks config dataclass fields, which fairseq turns into flags."""

import math
from dataclasses import Field, field, fields
from typing import Any, get_args

from kibitz.errors import KibitzError


def option(default: Any, text: str, low: float | None = None, high: float | None = None) -> Any:
    """Return a dataclass field with its help text and, for a number, its inclusive range."""
    return field(default=default, metadata={"help": text, "range": (low, high)})


def written_type(entry: Field[Any]) -> Any:
    """Return the type as which a field's value is read from a command line."""
    return (get_args(entry.type) or [entry.type])[0]


def check_ranges(config: Any) -> None:
    """Raise an error that names the flag if a field is outside the range given to `option`."""
    for entry in fields(config):
        low, high = entry.metadata.get("range", (None, None))
        value = getattr(config, entry.name)
        if low is None or value is None:
            continue
        if not (low <= value < math.inf and (high is None or value <= high)):
            allowed = f"at least {low}" if high is None else f"from {low} to {high}"
            dashes = "--" if len(entry.name) > 1 else "-"
            flag = dashes + entry.name.replace("_", "-")
            raise KibitzError(f"{flag} must be {allowed}, not {value}")


def checked(config_class: Any, cfg: Any) -> Any:
    """Convert fairseq's untyped `cfg` to a range-checked dataclass. Missing fields get defaults."""
    config = config_class(**{f.name: cfg[f.name] for f in fields(config_class) if f.name in cfg})
    check_ranges(config)
    return config
