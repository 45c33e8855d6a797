"""This module writes tables as HTML, to be placed inside a page."""

import html

from kibitz.evaluation.markup.table import BASELINES, MARK, Cell, Document, Line, Table
from kibitz.formats import clean_text

_MAX_COLUMNS = 6  # as many as the page holds beside the names


def as_html(document: Document) -> str:
    """Return the document as HTML. Notes come first, since one may warn about the figures."""
    parts = [f'<p class="note">{escape(note)}</p>' for note in document.notes]
    parts.append(f'<p class="legend">{escape(document.legend)}</p>')
    parts += [_table(part) for table in document.tables for part in table.split(_MAX_COLUMNS)]
    if document.signature:
        parts.append(f'<p class="legend">Signature: <code>{escape(document.signature)}</code></p>')
    return "\n".join(parts)


def escape(text: str) -> str:
    return html.escape(clean_text(text))


def _table(table: Table) -> str:
    heads = "".join(
        f'<th scope="col">{escape(text)}</th>' for text in (table.title, *table.columns)
    )
    parts = [f"<thead><tr>{heads}</tr></thead>", "<tbody>", *map(_row, table.lines), "</tbody>"]
    if table.baselines:
        width = len(table.columns) + 1
        heading = f'<tr><th colspan="{width}" scope="rowgroup">{BASELINES}</th></tr>'
        parts += ['<tbody class="baselines">', heading, *map(_row, table.baselines), "</tbody>"]
    return "\n".join(['<div class="scroll"><table class="figures">', *parts, "</table></div>"])


def _row(line: Line) -> str:
    return f'<tr><th scope="row">{escape(line.name)}</th>{"".join(map(_cell, line.cells))}</tr>'


def _cell(cell: Cell) -> str:
    mark = f'<span class="mark">{MARK}</span>' * cell.marked
    interval = cell.interval and f" <small>{escape(cell.interval)}</small>"
    return f"<td>{escape(cell.value)}{mark}{interval}</td>"
