"""This module holds what an evaluation measured of each model, and the report made from it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import stdev
from typing import Any

from kibitz.metrics import Difference, Estimate, Measure, Sample, compare, estimate


@dataclass
class ReportRow:
    """A ReportRow holds the figures that apply to one model or one trivial baseline."""

    name: str
    metrics: dict[str, Estimate] = field(default_factory=dict)
    differences: dict[str, Difference] = field(default_factory=dict)  # this row minus the anchor
    samples: list[Sample] = field(default_factory=list)  # what it wrote, for each case
    confusion: list[list[int]] | None = None  # [class asked for][class that the labeller gave]
    # If the row has several seeds, `metrics` are their means, and these are each seed's figures.
    by_seed: dict[str, list[float]] = field(default_factory=dict)
    decoding: str | None = None  # how a model wrote its samples, such as "beam 10"

    @property
    def seeds(self) -> int:
        """Return the number of checkpoints that the row averages."""
        return max(map(len, self.by_seed.values()), default=1)

    def std(self, key: str) -> float | None:
        """Return a metric's sample standard deviation across the seeds, or None for one seed."""
        return stdev(self.by_seed[key]) if key in self.by_seed else None


@dataclass
class Report:
    """A Report is the result of an evaluation. Its signature lists the settings that gave it."""

    signature: str
    models: list[ReportRow]
    baselines: list[ReportRow]
    anchor: str | None = None  # the name of the row that the others are tested against
    sentiments: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)  # warnings, and what was skipped

    def as_json(self) -> dict[str, Any]:
        """Return the report as JSON data. The first row's metrics are repeated at the top level."""
        rows = {"models": self.models, "baselines": self.baselines}
        return {
            "signature": self.signature,
            "metrics": _metrics((self.models or self.baselines)[0]),
            **{kind: {row.name: _metrics(row) for row in rows[kind]} for kind in rows},
            "seeds": {row.name: row.seeds for row in self.models},
            "decoding": {row.name: row.decoding for row in self.models if row.decoding},
            "anchor": self.anchor,
            "differences": {
                row.name: _as_dicts(row.differences)
                for row in (*self.models, *self.baselines)
                if row.differences
            },
            "notes": self.notes,
        }


def _metrics(row: ReportRow) -> dict[str, dict[str, Any]]:
    spreads = {key: {"std": row.std(key), "by_seed": own} for key, own in row.by_seed.items()}
    return {key: figure | spreads.get(key, {}) for key, figure in _as_dicts(row.metrics).items()}


def _as_dicts(figures: dict[str, Any]) -> dict[str, dict[str, float]]:
    return {key: vars(figure) for key, figure in figures.items()}


@dataclass
class Outcome(ReportRow):
    """An Outcome collects one model's measures, until the bootstrap turns them into figures."""

    measures: dict[str, Measure] = field(default_factory=dict)

    def row(self, anchor: "Outcome", groups: Sequence[Hashable], seed: int) -> ReportRow:
        estimates = {key: estimate(each, groups, seed) for key, each in self.measures.items()}
        differences = {
            key: compare(each, anchor.measures[key], groups, seed)
            for key, each in self.measures.items()
            if key in anchor.measures and anchor is not self
        }
        return replace(self, metrics=estimates, differences=differences, measures={})


def signature(settings: Mapping[str, Any]) -> str:
    return "|".join(f"{key}:{value}" for key, value in settings.items() if value is not None)
