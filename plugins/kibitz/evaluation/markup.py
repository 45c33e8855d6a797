"""This module writes tables of figures as terminal text, Markdown or LaTeX. Names stay text."""

import math
import re
import shutil
from dataclasses import astuple, dataclass, field
from typing import NamedTuple

import rich.box
import rich.table
from rich.console import Console

from kibitz.formats import clean_text
from kibitz.metrics import Estimate

MARK, PLUS_MINUS, BASELINES = "*", "±", "Trivial baselines"

_PIPED_WIDTH, _MIN_WIDTH = 120, 40
_LATEX_COLUMNS = 5  # as many as the width of a page holds
# An underscore inside a word needs no escape, and names have many of them.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LATEX_NAMES = {"\\": "backslash", "`": "asciigrave", "~": "asciitilde", "^": "asciicircum"}
_LATEX_NAMES |= {"<": "less", ">": "greater", "|": r"bar{}\allowbreak"}
_LATEX_ESCAPES = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    | {each: f"{{{each}}}" for each in "[]*"}  # bare, they would be an argument of a row's end
    | {each: rf"\text{name}{{}}" for each, name in _LATEX_NAMES.items()}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$", PLUS_MINUS: r"$\pm$", "–": "--"}
)


class Cell(NamedTuple):
    """A Cell is a figure and its interval, as text. It is `marked` if a test found a difference."""

    value: str
    interval: str = ""
    marked: bool = False

    def text(self, gap: str = " ") -> str:
        return f"{self.value}{MARK * self.marked}{gap}{self.interval}".strip()


class Line(NamedTuple):
    """A Line is one row of a table: a name, and a cell for each column."""

    name: str
    cells: list[Cell]


@dataclass
class Table:
    """A Table has a line for each model, and below them a line for each trivial baseline."""

    title: str
    columns: list[str]
    lines: list[Line]
    baselines: list[Line] = field(default_factory=list)

    def split(self, most_columns: int) -> list["Table"]:
        """Split into the fewest tables of at most `most_columns` columns, about equal in width."""
        count = math.ceil(len(self.columns) / most_columns)
        size = math.ceil(len(self.columns) / count)
        return [self._part(slice(at, at + size)) for at in range(0, len(self.columns), size)]

    def _part(self, part: slice) -> "Table":
        groups = ([Line(n, cells[part]) for n, cells in g] for g in (self.lines, self.baselines))
        return Table(self.title, self.columns[part], *groups)


@dataclass
class Document:
    """A Document is several tables, with the text that is printed around them."""

    tables: list[Table]
    legend: str
    notes: list[str] = field(default_factory=list)
    signature: str = ""

    def remarks(self) -> list[str]:
        """Return the signature and the notes, each after its label."""
        signature = [f"Signature: {self.signature}"] if self.signature else []
        return [*signature, *(f"Note: {note}" for note in self.notes)]


def cell_of(
    estimate: Estimate | None, digits: int, marked: bool = False, std: float | None = None
) -> Cell:
    """Round a figure and its interval. `std` is its standard deviation across seeds."""
    if estimate is None:
        return Cell("–")
    value, low, high = (f"{each:.{digits}f}" for each in astuple(estimate))
    if std is not None:
        value += f" {PLUS_MINUS} {std:.{digits}f}"
    return Cell(value, f"({low}, {high})", marked)


def as_terminal(document: Document) -> str:
    """Return text with no escape codes. Intervals go below their values if they must."""
    width = max(shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns, _MIN_WIDTH)
    console = Console(width=width, color_system=None, markup=False, emoji=False)
    unbounded = console.options.update_width(10_000)
    with console.capture() as page:
        for table in document.tables:
            count = len(table.columns)
            for gap, columns in [(" ", count), *(("\n", n) for n in range(count, 0, -1))]:
                blocks = [_rich_table(part, gap, width // 2) for part in table.split(columns)]
                if all(console.measure(b, options=unbounded).maximum <= width for b in blocks):
                    break
            for block in blocks:
                console.print(block, "")
        console.print(clean_text(document.legend))
    lines = [*page.get().splitlines(), *map(clean_text, document.remarks())]
    return "\n".join(line.rstrip() for line in lines)


def _rich_table(table: Table, gap: str, name_width: int) -> rich.table.Table:
    names = rich.table.Column(table.title, max_width=name_width, overflow="fold")
    figures = (rich.table.Column(heading, no_wrap=True) for heading in table.columns)
    block = rich.table.Table(names, *figures, box=rich.box.HORIZONTALS, padding=(0, 0, 0, 1))
    block.show_edge = block.pad_edge = False
    for index, (name, cells) in enumerate([*table.lines, *table.baselines]):
        if index == len(table.lines):
            block.add_section()
            block.add_row(BASELINES)
        block.add_row(clean_text(name), *(cell.text(gap) for cell in cells))
    return block


def as_markdown(document: Document) -> str:
    def escape(*texts: str) -> list[str]:
        return [_MARKDOWN_SPECIAL.sub(r"\\\g<0>", clean_text(text)) for text in texts]

    parts = []
    for table in document.tables:
        lines = table.lines + table.baselines
        rows = [escape(name, *map(Cell.text, cells)) for name, cells in lines]
        if table.baselines:
            rows.insert(len(table.lines), [f"*{BASELINES}*", *[""] * len(table.columns)])
        heads = [escape(table.title, *table.columns), ["---", *["---:"] * len(table.columns)]]
        parts.append("\n".join(f"| {' | '.join(row)} |" for row in heads + rows))
    parts += escape(document.legend)
    parts += [f"Signature:\n\n    {clean_text(document.signature)}"] * bool(document.signature)
    return "\n\n".join([*parts, *escape(*(f"Note: {note}" for note in document.notes))])


def as_latex(document: Document) -> str:
    parts = [r"% Needs \usepackage{booktabs}"]
    parts += [_latex_table(part) for each in document.tables for part in each.split(_LATEX_COLUMNS)]
    for text in (document.legend, *document.remarks()):
        parts.append(rf"{{\footnotesize\raggedright\noindent {_latex(text)}\par}}")
    return "\n\n".join(parts)


def _latex_table(table: Table) -> str:
    """Intervals get rows of their own, which an author can easily delete."""
    rows = [" & ".join(map(_latex, (table.title, *table.columns))) + r" \\", r"\midrule"]
    for index, (name, cells) in enumerate([*table.lines, *table.baselines]):
        if index == len(table.lines):
            heading = rf"\multicolumn{{{len(cells) + 1}}}{{l}}{{\emph{{{BASELINES}}}}} \\"
            rows += [r"\midrule", heading]
        values = [_latex(cell.value) + rf"\rlap{{{MARK}}}" * cell.marked for cell in cells]
        rows.append(" & ".join([_latex(name), *values]) + r" \\")
        if any(spans := [cell.interval and rf"{{\scriptsize {cell.interval}}}" for cell in cells]):
            rows.append(" & ".join(["", *spans]) + r" \\")
    start = rf"\noindent\begin{{tabular}}{{l{'c' * len(table.columns)}}}"
    return "\n".join([start, r"\toprule", *rows, r"\bottomrule", r"\end{tabular}\medskip"])


def _latex(text: str) -> str:
    pieces = re.split("(?<=-)(?=-)", clean_text(text))  # two hyphens would become a dash
    return "{}".join(piece.translate(_LATEX_ESCAPES) for piece in pieces)
