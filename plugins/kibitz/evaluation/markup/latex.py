"""This module writes tables as LaTeX, to paste into a paper that uses booktabs."""

import re

from kibitz.evaluation.markup.table import BASELINES, MARK, PLUS_MINUS, Document, Line, Table
from kibitz.formats import clean_text

_MAX_COLUMNS = 5  # as many as the width of a page holds
_ESCAPES = str.maketrans(
    {
        **{each: f"\\{each}" for each in "&%$#_{}"},
        # After the end of a row, a bare [ or * would be read as its argument.
        **{each: f"{{{each}}}" for each in "[]*"},
        "\\": r"\textbackslash{}",
        "`": r"\textasciigrave{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}\allowbreak{}",
        "↑": r"$\uparrow$",
        "↓": r"$\downarrow$",
        PLUS_MINUS: r"$\pm$",
        "–": "--",
    }
)
_LIGATURE = re.compile(r"-(?=-)")


def as_latex(document: Document) -> str:
    parts = [r"% Needs \usepackage{booktabs}"]
    parts += [_table(part) for table in document.tables for part in table.split(_MAX_COLUMNS)]
    remarks = [document.legend]
    remarks += [f"Signature: {document.signature}"] if document.signature else []
    remarks += [f"Note: {note}" for note in document.notes]
    parts += [rf"{{\footnotesize\raggedright\noindent {_escape(text)}\par}}" for text in remarks]
    return "\n\n".join(parts)


def _table(table: Table) -> str:
    rows = [
        rf"\noindent\begin{{tabular}}{{l{'c' * len(table.columns)}}}",
        r"\toprule",
        _join([_escape(text) for text in (table.title, *table.columns)]),
        r"\midrule",
        *map(_rows, table.lines),
    ]
    if table.baselines:
        heading = rf"\multicolumn{{{len(table.columns) + 1}}}{{l}}{{\emph{{{BASELINES}}}}}"
        rows += [r"\midrule", _join([heading]), *map(_rows, table.baselines)]
    return "\n".join([*rows, r"\bottomrule", r"\end{tabular}\medskip"])


def _rows(line: Line) -> str:
    """Return a row of values and a row of intervals, which an author can easily delete."""
    values = [_escape(cell.value) + rf"\rlap{{{MARK}}}" * cell.marked for cell in line.cells]
    intervals = [cell.interval and rf"{{\scriptsize {cell.interval}}}" for cell in line.cells]
    rows = [[_escape(line.name), *values], *([["", *intervals]] if any(intervals) else [])]
    return "\n".join(map(_join, rows))


def _join(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape(text: str) -> str:
    pieces = _LIGATURE.sub("-\n", clean_text(text)).split("\n")
    return "{}".join(piece.translate(_ESCAPES) for piece in pieces)
