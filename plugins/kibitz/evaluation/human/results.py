"""This module reports what the raters found: means with intervals, and their agreement."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kibitz.errors import InputError
from kibitz.evaluation.human.sheets import ASPECTS, PAIRWISE, Item, Key, Ratings, Scale, read_sheet
from kibitz.evaluation.markup import Cell, Document, Line, Table, cell_of
from kibitz.metrics import Estimate, estimate, mean_of
from kibitz.metrics.measure import FEW_GROUPS

_SIDES_SWAPPED = (1, 0, 2)

Answers = dict[str, dict[str, list[int]]]  # what the raters gave, by question and by the row's id


class Agreement(NamedTuple):
    """An Agreement is Fleiss' kappa between the raters, for one question."""

    kappa: float | None  # None where it has no meaning
    rows: int  # the number of rows that two raters or more have rated


@dataclass
class Results:
    """This holds what `kibitz human report` prints, as tables or as JSON."""

    scale: Scale
    raters: int
    cases: int
    anchor: str | None  # if pairwise, the system whose wins and losses are counted
    models: dict[str, dict[str, Estimate]]  # if pairwise, the anchor's figures against each
    agreement: dict[str, Agreement]  # by question
    blanks: dict[str, int]  # by sheet
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        agreement = {question: each._asdict() for question, each in self.agreement.items()}
        return asdict(self) | {"scale": self.scale.name, "agreement": agreement}

    def tabulate(self) -> Document:
        figures = list(self.scale.figures)
        unit, digits = ("1 to 5", 2) if self.scale is ASPECTS else ("Percent", 1)
        against = "" if self.anchor is None else f"{self.anchor} against "
        lines = [
            Line(against + name, [cell_of(found.get(figure), digits) for figure in figures])
            for name, found in self.models.items()
        ]
        agreement = [
            Line(question, [Cell("–" if kappa is None else f"{kappa:.2f}"), Cell(str(rows))])
            for question, (kappa, rows) in self.agreement.items()
        ]
        tables = [
            Table(unit, [figure.capitalize() for figure in figures], lines),
            Table("Agreement", ["Fleiss' kappa", "Rows with 2 raters or more"], agreement),
        ]
        counts = f"Raters: {self.raters}. Cases: {self.cases}."
        return Document(tables, f"{counts} Brackets hold 95% bootstrap intervals.", self.notes)


def read_results(folder: Path, paths: Sequence[Path]) -> Results:
    key = Key.load(folder)
    sheets: dict[Path, Ratings] = {}
    for path in paths:
        ratings = read_sheet(path, key)
        if any(map(path.samefile, sheets)):
            raise InputError(path, "is named twice, and would count as two raters who agree")
        sheets[path] = ratings

    answers = _answers(key, list(sheets.values()))
    anchor = key.systems[0] if key.scale is PAIRWISE else None
    rated = [key.items[name] for rows in answers.values() for name in rows]
    asked = len(key.items) * len(key.scale.questions)
    return Results(
        scale=key.scale,
        raters=len(sheets),
        cases=len({item.case for item in rated}),
        models={name: _figures(key, answers, name) for name in key.systems if name != anchor},
        anchor=anchor,
        agreement={each: fleiss_kappa(list(rows.values())) for each, rows in answers.items()},
        blanks={str(path): asked - len(ratings) for path, ratings in sheets.items()},
        notes=_notes(sheets, asked, len(set(_bootstrap_groups(rated)))),
    )


def _answers(key: Key, sheets: list[Ratings]) -> Answers:
    """Group answers by question and row, in the key's order. The first system becomes side A."""
    answers: Answers = {}
    for question in key.scale.questions:
        rows = answers[question] = defaultdict(list)
        for name, item in key.items.items():
            swapped = key.scale is PAIRWISE and item.systems[0] != key.systems[0]
            for sheet in sheets:
                if (answer := sheet.get((name, question))) is not None:
                    rows[name].append(_SIDES_SWAPPED[answer] if swapped else answer)
    return answers


def _figures(key: Key, answers: Answers, system: str) -> dict[str, Estimate]:
    """Return a system's figures. Each row counts once, with the mean of all its raters."""
    figures = {}
    for figure, (question, values) in key.scale.figures.items():
        rows = [(key.items[name], given) for name, given in answers[question].items()]
        if rows := [(item, given) for item, given in rows if system in item.systems]:
            means = [np.mean([values[answer] for answer in given]) for _, given in rows]
            groups = _bootstrap_groups([item for item, _ in rows])
            figures[figure] = estimate(mean_of(means), groups)
    return figures


def _bootstrap_groups(items: list[Item]) -> list[int | str]:
    """Return what the bootstrap resamples: videos or posts if there are several, else cases."""
    groups = [item.case if item.group is None else item.group for item in items]
    return groups if len(set(groups)) > 1 else [item.case for item in items]


def _notes(sheets: dict[Path, Ratings], asked: int, units: int) -> list[str]:
    notes = []
    for path, ratings in sheets.items():
        if len(ratings) < asked:
            blank = asked - len(ratings)
            notes.append(f"{path}: {blank} of {asked} ratings are blank or missing, and left out.")
        if (original := next(each for each in sheets if sheets[each] == ratings)) != path:
            notes.append(f"{path} has the very same ratings as {original}; is it a copy?")
    if len(sheets) == 1:
        notes.append("Agreement needs two raters or more.")
    if units < FEW_GROUPS:
        notes.append(f"With only {units} to resample (videos, posts or cases), intervals mislead.")
    return notes


def fleiss_kappa(answers: Sequence[Sequence[int]]) -> Agreement:
    """Return Fleiss' kappa. `answers` holds the categories that raters gave each row.

    Where blanks leave rows with different numbers of raters, each row still counts equally.
    """
    shared = [row for row in answers if len(row) > 1]
    categories = sorted({answer for row in shared for answer in row})
    if len(categories) < 2:
        return Agreement(None, len(shared))
    counts = np.array([[row.count(category) for category in categories] for row in shared])
    raters = counts.sum(axis=1, keepdims=True)
    observed = (counts * (counts - 1) / (raters * (raters - 1))).sum(axis=1).mean()
    by_chance = ((counts / raters).mean(axis=0) ** 2).sum()
    return Agreement(float((observed - by_chance) / (1 - by_chance)), len(shared))
