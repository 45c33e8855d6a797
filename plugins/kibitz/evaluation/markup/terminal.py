"""This module fits tables to the terminal. It writes no escape codes, so the text can be saved."""

import io
import shutil

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from kibitz.evaluation.markup.table import BASELINES, MARK, Document, Line, Table
from kibitz.formats import clean_text

_PIPED_WIDTH, _MIN_WIDTH = 120, 40
_GAP = 2


def as_terminal(document: Document) -> str:
    width = max(shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns, _MIN_WIDTH)
    page = io.StringIO()
    console = Console(file=page, width=width, color_system=None, force_jupyter=False)
    for table in document.tables:
        for block in _blocks(table, width):
            console.print(block)
            console.print()
    console.print(Text(clean_text(document.legend)))
    if document.signature:
        console.print(Text(f"Signature: {clean_text(document.signature)}"), soft_wrap=True)
    for note in document.notes:
        console.print(Text(f"Note: {clean_text(note)}"), soft_wrap=True)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())


def _blocks(table: Table, width: int) -> list[rich.table.Table]:
    """Put intervals beside their values if all fit. Otherwise stack them, and split the table."""
    names = [table.title, *(line.name for line in (*table.lines, *table.baselines))]
    names += [BASELINES] if table.baselines else []
    name_width = min(max(cell_len(clean_text(name)) for name in names), width // 2)
    free_width = width - name_width
    if _width(table, stacked=False) <= free_width:
        return [_block(table, name_width, stacked=False)]
    for columns in range(len(table.columns), 0, -1):
        parts = table.split(columns)
        if all(_width(part, stacked=True) <= free_width for part in parts):
            break
    return [_block(part, name_width, stacked=True) for part in parts]


def _width(table: Table, stacked: bool) -> int:
    """Return the table's width without its column of names."""
    rows = [_texts(line, stacked) for line in (*table.lines, *table.baselines)]
    return sum(
        _GAP + max(cell_len(line) for text in column for line in text.split("\n"))
        for column in zip(table.columns, *rows, strict=True)
    )


def _block(table: Table, name_width: int, stacked: bool) -> rich.table.Table:
    block = rich.table.Table(box=rich.box.HORIZONTALS, show_edge=False, padding=(0, 0, 0, _GAP - 1))
    block.pad_edge = False
    block.add_column(Text(table.title), width=name_width, overflow="fold")
    for column in table.columns:
        block.add_column(Text(column), justify="left", no_wrap=True)
    for line in table.lines:
        block.add_row(Text(clean_text(line.name)), *map(Text, _texts(line, stacked)))
    if table.baselines:
        block.add_section()
        block.add_row(Text(BASELINES))
    for line in table.baselines:
        block.add_row(Text(clean_text(line.name)), *map(Text, _texts(line, stacked)))
    return block


def _texts(line: Line, stacked: bool) -> list[str]:
    separator = "\n" if stacked else " "
    parts = ([cell.value + MARK * cell.marked, cell.interval] for cell in line.cells)
    return [separator.join(filter(None, each)) for each in parts]
