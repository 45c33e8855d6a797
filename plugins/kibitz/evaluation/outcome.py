"""From what a model or a baseline did, through measures, to the rows of a report."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kibitz.evaluation.report import Row
from kibitz.metrics import Measure, Sample, compare, estimate


@dataclass
class Outcome:
    name: str
    measures: dict[str, Measure] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    confusion: list[list[int]] | None = None
    by_seed: dict[str, list[float]] = field(default_factory=dict)  # if `measures` are their means

    def row(self, anchor: "Outcome", groups: Sequence[Hashable], seed: int) -> Row:
        estimates = {key: estimate(each, groups, seed) for key, each in self.measures.items()}
        differences = {
            key: compare(each, anchor.measures[key], groups, seed)
            for key, each in self.measures.items()
            if key in anchor.measures and anchor is not self
        }
        return Row(self.name, estimates, differences, self.samples, self.confusion, self.by_seed)


def signature(settings: Mapping[str, Any]) -> str:
    return "|".join(f"{key}:{value}" for key, value in settings.items() if value is not None)
