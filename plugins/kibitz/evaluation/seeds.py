"""Checkpoints that share a name are seeds of one setting, and make one row of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import combinations

import numpy as np

from kibitz.errors import KibitzError
from kibitz.evaluation.entry import Entry
from kibitz.evaluation.outcome import Outcome
from kibitz.inference.writer import Writer
from kibitz.metrics import average


@dataclass(frozen=True)
class Identity:
    """What is kept of a loaded model, to check that it is one more seed of its row."""

    entry: Entry
    design: tuple[object, ...]  # the seeds of one setting agree in this
    weights_hash: str  # and differ in this

    @classmethod
    def of(cls, entry: Entry, writer: Writer) -> "Identity":
        parameters, digest = list(writer.model.parameters()), sha256()
        for parameter in parameters:
            digest.update(parameter.detach().float().cpu().numpy().tobytes())
        shapes = [parameter.shape for parameter in parameters]
        # Context dropout decides the default scoring, and a row has one scoring.
        design = (type(writer.model), shapes, writer.sentiments, writer.task.cfg.context_dropout)
        return cls(entry, design, digest.hexdigest())


def group_by_name(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    """Return each row's seeds, in the order given, and refuse seeds whose options differ."""
    rows: dict[str, list[Entry]] = {}
    for entry in entries:
        rows.setdefault(entry.name, []).append(entry)
        first, own = rows[entry.name][0].options, entry.options
        if differing := [key for key in (*first, *own) if first.get(key) != own.get(key)]:
            raise KibitzError(
                f"the seeds of {entry.name} differ in the option {differing[0]}; "
                "give them the same options, or different names"
            )
    return rows


def check_seeds(identities: Sequence[Identity]) -> None:
    """Refuse a row that holds one model twice, or models that are built differently."""
    for first, second in combinations(identities, 2):
        if (name := first.entry.name) != second.entry.name:
            continue
        paths = f"{first.entry.path} and {second.entry.path}"
        if first.weights_hash == second.weights_hash:
            raise KibitzError(
                f"the row {name} has the same checkpoint twice ({paths}); give each seed once"
            )
        if first.design != second.design:
            raise KibitzError(
                f"{paths} are both called {name}, but are not seeds of one setting: their "
                "architecture, sizes, classes or --context-dropout differ; give them two names"
            )


def merge_seeds(outcomes: Sequence[Outcome]) -> Outcome:
    """Return the mean of each measure that every seed has, with the first seed's samples."""
    first = outcomes[0]
    if len(outcomes) == 1:
        return first
    by_seed = {
        key: [outcome.measures[key] for outcome in outcomes]
        for key in first.measures
        if all(key in outcome.measures for outcome in outcomes)
    }
    confusions = [outcome.confusion for outcome in outcomes if outcome.confusion]
    return Outcome(
        first.name,
        {key: average(measures) for key, measures in by_seed.items()},
        first.samples,
        np.sum(confusions, axis=0).tolist() if confusions else None,
        {key: [each.value for each in measures] for key, measures in by_seed.items()},
    )
