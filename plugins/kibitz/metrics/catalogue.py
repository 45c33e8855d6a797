"""This module says how each metric is shown, as `data/catalogue.yaml` lists it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

_TABLES = yaml.safe_load((Path(__file__).parent / "data" / "catalogue.yaml").read_bytes())
GROUPS = tuple(_TABLES)
GROUPS_OF_WRITING = ("Diversity", "Overlap with real comments", "Control")  # decoding changes these


@dataclass(frozen=True)
class MetricInfo:
    """A MetricInfo says how one metric is shown in a table."""

    label: str
    group: str
    higher_is_better: bool | None  # None where neither more nor less is better in itself
    digits: int


_KNOWN = {
    key: MetricInfo(label, group, {"higher": True, "lower": False, "neither": None}[side], digits)
    for group, metrics in _TABLES.items()
    for key, (label, side, digits) in metrics.items()
}
_FAMILIES = ("mrr", "control", "kl", "active_units")  # each has variants, such as `kl_word`

ORDER = tuple(_KNOWN)


def describe(key: str) -> MetricInfo:
    """Return how to show a metric. An unknown key is its own label, in the last group."""
    family = _family(key)
    if family == key:
        return _KNOWN.get(key, MetricInfo(key, GROUPS[-1], None, 2))
    info = _KNOWN[family]
    return replace(info, label=f"{info.label} ({key.removeprefix(family + '_')})")


def in_order(keys: Iterable[str]) -> list[str]:
    """Return each key once, sorted by `ORDER`. `kl_word` follows `kl`; unknown keys come last."""

    def place(key: str) -> tuple[int, bool]:
        family = _family(key)
        return ORDER.index(family) if family in _KNOWN else len(ORDER), family != key

    return sorted(dict.fromkeys(keys), key=place)


def _family(key: str) -> str:
    if key in _KNOWN:
        return key
    return next((family for family in _FAMILIES if key.startswith(f"{family}_")), key)
