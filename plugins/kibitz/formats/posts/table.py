"""Posts in a table of two columns, whichever format held it."""

import re
import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from kibitz.errors import InputError
from kibitz.formats.cleaning import clean_text
from kibitz.formats.fields import standard_name
from kibitz.formats.posts.names import POST_SYNONYMS
from kibitz.formats.posts.reply import PostFile, Reply

_MAX_TITLE_ROWS = 10
_POST_COLUMN: dict[tuple[str | None, ...], int] = {
    **{("post", other): 0 for other in ("comment", "comments", "text")},
    **{(other, "post"): 1 for other in ("comment", "comments", "text")},
    **{("text", other): 0 for other in ("comment", "comments")},
    **{(other, "text"): 1 for other in ("comment", "comments")},
}


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(table: Iterable[Row], path: Path) -> PostFile:
    """The pairs in a table. Without a header, the post comes first."""
    rows = _below_title(_without_margins(table), path)
    found, post_column = PostFile(), 0
    has_header = bool(rows) and _is_header(rows[0])
    for row in rows:
        if len(row.cells) != 2:
            raise InputError(path, _column_problem(row.cells), row.line)
        if has_header and _is_header(row):  # joined files bring a header each
            post_column = _POST_COLUMN[_names(row)]
        else:
            found.add(Reply(row.cells[post_column], row.cells[1 - post_column], None, row.line))
    if rows and not has_header:
        _check_is_no_header(rows[0], path)
    return found


def _without_margins(table: Iterable[Row]) -> list[Row]:
    """Clean rows, less the empty rows and columns that spreadsheets save around a table."""
    cleaned = (Row(line, [clean_text(cell) for cell in cells]) for line, cells in table)
    rows = [row for row in cleaned if any(row.cells)]
    used = {column for row in rows for column, cell in enumerate(row.cells) if cell}
    if len(used) < 2:
        used |= {0, 1}
    for _, cells in rows:
        cells[:] = [cell for column, cell in enumerate(cells) if column in used]
        while len(cells) > 2 and not cells[-1]:
            cells.pop()
    return rows


def _below_title(rows: list[Row], path: Path) -> list[Row]:
    for start, header in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        if {"post", "comment"} <= set(_names(header)) or _is_header(header):
            for line, cells in rows[:start]:
                if sum(map(bool, cells)) > 1:
                    problem = f"could be a title or a pair, above the header on line {header.line}"
                    raise InputError(path, f"{problem}; remove it or move it below", line)
            return rows[start:]
    return rows


def _check_is_no_header(row: Row, path: Path) -> None:
    """Refuse a header of unknown names, which could stand for either order."""
    numbered = row.cells == ["0", "1"]  # as pandas heads columns without names
    if numbered or {"post", "comment", "comments", "text"} & set(_names(row)):
        raise InputError(
            path,
            f"{reprlib.repr(row.cells)} could be a header or a pair; "
            'start the file with a header of "post" and "comment"',
            row.line,
        )


def _is_header(row: Row) -> bool:
    return _names(row) in _POST_COLUMN


def _names(row: Row) -> tuple[str | None, ...]:
    return tuple(standard_name(cell.lower().strip('"#:：'), POST_SYNONYMS) for cell in row.cells)


def _column_problem(cells: list[str]) -> str:
    if len(cells) > 2:
        count = f"{len(cells)} columns"
        cause = "a text holds a tab, or there is a further column, such as an index or a label"
    elif _is_header(Row(0, re.split("[,;，|]| +", cells[0], maxsplit=1))):
        count, cause = "1 column", "the columns are not separated by tabs; save the file as TSV"
    elif cells[0].startswith(("{", "[{")):
        count, cause = "1 column", "this is JSON Lines, whose name must end in .jsonl"
    else:
        count = "1 column"
        cause = (
            "a text holds a line break, a title has no header below it, "
            "or commas, semicolons or spaces stand where a tab should"
        )
    return f"has {count}, not a post and a comment: {reprlib.repr(cells)}; perhaps {cause}"
