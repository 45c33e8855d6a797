"""This module writes tables in GitHub's Markdown."""

import re

from kibitz.evaluation.markup.table import BASELINES, MARK, Document, Line, Table
from kibitz.formats import clean_text

# An underscore inside a word needs no escape, and names have many of them.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def as_markdown(document: Document) -> str:
    parts = [*map(_table, document.tables), _escape(document.legend)]
    if document.signature:
        parts.append(f"Signature:\n\n    {clean_text(document.signature)}")
    parts += [f"Note: {_escape(note)}" for note in document.notes]
    return "\n\n".join(parts)


def _table(table: Table) -> str:
    rows = [
        [_escape(text) for text in (table.title, *table.columns)],
        ["---", *["---:"] * len(table.columns)],
        *map(_row, table.lines),
    ]
    if table.baselines:
        rows += [[f"*{BASELINES}*", *[""] * len(table.columns)], *map(_row, table.baselines)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _row(line: Line) -> list[str]:
    texts = [f"{cell.value}{MARK * cell.marked} {cell.interval}" for cell in line.cells]
    return [_escape(text) for text in (line.name, *texts)]


def _escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", clean_text(text))
