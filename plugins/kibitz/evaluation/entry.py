"""One model of a table, as `--path [NAME=]MODEL[,option=value...]` gives it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kibitz.errors import KibitzError

RANKING: dict[str, Callable[[str], Any]] = {
    "scoring": str.lower,
    "length_exponent": float,
    "rank_sentiment": str.lower,
    "rank_latents": int,
}
WRITING: dict[str, Callable[[str], Any]] = {
    "sentiment": str,
    "oversample": int,
    "latent_temperature": float,
    "steering": float,
    "hold_latent": str,
    "beam": int,
    "top_p": float,
    "no_repeat_ngram": int,
}
_TYPES = RANKING | WRITING
_TYPES |= {"precision": str.lower, "mmi_model": Path, "search": Path}
_SHAPE = re.compile(r"(?:([^=/]+)=)?(.+?)((?:,[\w-]+=[^,]*)*)", re.DOTALL)


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, shared: Mapping[str, Any]) -> "Entry":
        """Its own options win over the `shared` ones."""
        if Path(text).exists() or not (parts := _SHAPE.fullmatch(text)):
            return cls(text, Path(text), shared)
        name, path, listed = parts.groups()
        own = dict(_option(pair) for pair in listed.split(",")[1:])
        return cls(name or text, Path(path), {**shared, **own})

    def only(self, names: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in self.options.items() if name in names}


def _option(pair: str) -> tuple[str, Any]:
    name, _, value = pair.partition("=")
    if (name := name.replace("-", "_")) not in _TYPES:
        raise KibitzError(f"--path has no option {name!r}; choose from {', '.join(_TYPES)}")
    try:
        return name, _TYPES[name](value)
    except ValueError as error:
        raise KibitzError(f"--path option {name} must be a number, not {value!r}") from error
