"""This module prints a report as tables, one for each group of metrics, or as JSON."""

import json

from kibitz.errors import KibitzError
from kibitz.evaluation.human.results import Results
from kibitz.evaluation.markup import (
    MARK,
    PLUS_MINUS,
    Document,
    Line,
    Table,
    as_latex,
    as_markdown,
    as_terminal,
    cell_of,
)
from kibitz.evaluation.report import Report, ReportRow
from kibitz.metrics import describe, in_order
from kibitz.metrics.catalogue import GROUPS_OF_WRITING

SIGNIFICANCE = 0.05

WRITERS = {"terminal": as_terminal, "markdown": as_markdown, "latex": as_latex}
FORMATS = (*WRITERS, "json")
_ARROWS = {True: " ↑", False: " ↓", None: ""}


def choose_format(format: str | None, as_json: bool = False) -> str:
    """Return the one of `FORMATS` that a command's --format and --json ask for."""
    chosen = (format or ("json" if as_json else "terminal")).lower()
    if chosen not in FORMATS:
        raise KibitzError(f"there is no format {format!r}; choose from {', '.join(FORMATS)}")
    if as_json and chosen != "json":
        raise KibitzError(f"--json and --format {chosen} disagree; keep one")
    return chosen


def render(report: Report | Results, format: str) -> str:
    """Return text with no last line break. Use `print` on it, as rich would look for markup."""
    if (format := choose_format(format)) == "json":
        return json.dumps(report.as_json(), ensure_ascii=False, indent=2)
    return WRITERS[format](tabulate(report) if isinstance(report, Report) else report.tabulate())


def tabulate(report: Report) -> Document:
    rows = [*report.models, *report.baselines]
    groups: dict[str, list[str]] = {}
    for key in in_order(key for row in rows for key in row.metrics):
        groups.setdefault(describe(key).group, []).append(key)

    legend = "Brackets hold 95% bootstrap intervals. An arrow points to the better side."
    if report.anchor is not None and any(row.differences for row in rows):
        legend += (
            f" {MARK} differs from {report.anchor} in a paired bootstrap test"
            f" (p < {SIGNIFICANCE}, not corrected for the number of tests)."
        )
    if averaged := [f"{row.name}: {row.seeds}" for row in report.models if row.seeds > 1]:
        legend += (
            f" A figure with {PLUS_MINUS} is the mean and the standard deviation across seeds"
            f" ({', '.join(averaged)}). Intervals and tests resample the data, and not the seeds."
        )
    tables = [_table(report, group, keys) for group, keys in groups.items()]
    return Document(tables, legend, report.notes, report.signature)


def _table(report: Report, group: str, keys: list[str]) -> Table:
    # A baseline that only ranks would be a row of dashes in every other table.
    baselines = [row for row in report.baselines if row.metrics.keys() & keys]
    return Table(
        title=group,
        columns=[info.label + _ARROWS[info.higher_is_better] for info in map(describe, keys)],
        lines=[_line(row, keys) for row in report.models],
        baselines=[_line(row, keys) for row in baselines],
    )


def _line(row: ReportRow, keys: list[str]) -> Line:
    marked = {key for key, difference in row.differences.items() if difference.p < SIGNIFICANCE}
    cells = [
        cell_of(row.metrics.get(key), describe(key).digits, key in marked, row.std(key))
        for key in keys
    ]
    is_of_writing = row.decoding and describe(keys[0]).group in GROUPS_OF_WRITING
    return Line(f"{row.name} ({row.decoding})" if is_of_writing else row.name, cells)
