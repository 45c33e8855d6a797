"""This module reads posts from CSV, TSV and xlsx files. A row holds a post and one comment."""

import reprlib
from collections.abc import Sequence
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.columns import Columns
from kibitz.formats.comment import clean_text
from kibitz.formats.fields import sentiment_field, text_field
from kibitz.formats.posts.reply import POST_SYNONYMS, PostFile, Reply, image_paths
from kibitz.formats.sheets import Row, Sheet, read_table

# These pairs of fields can be the post and its comment, the likeliest first. "comments" comes late,
# because beside a text column it often holds the number of comments.
_PAIRS = (
    ("post", "comment"),
    ("post", "text"),
    ("post", "comments"),
    ("text", "comment"),
    ("text", "comments"),
)
_ADVICE = 'head the columns "post" and "comment", or give --post-column and --text-column'


class _PostColumns(Columns):
    def pair(self, headings: Sequence[str]) -> tuple[str, str] | None:
        located = self.locate(tuple(headings)).keys()
        return next((p for p in _PAIRS if self.chosen.keys() <= set(p) <= located), None)

    def is_header(self, headings: Sequence[str]) -> bool:
        return self.pair(headings) is not None


def read(path: Path, post_column: str | None, text_column: str | None) -> PostFile:
    columns = _PostColumns(POST_SYNONYMS, {"post": post_column, "comment": text_column})
    sheet = read_table(path, columns.is_header)
    result, header = PostFile(skipped=sheet.skipped), sheet.header
    if header is None:
        for reply in _read_without_header(sheet, columns, path):
            result.add(reply)
        return result
    result.skipped.update("above the header" for row in sheet.titles if row.filled() > 1)
    for row in sheet.rows:
        if row.filled() == header.filled() and columns.is_header(row.cells):
            header = row  # each of several joined files has its own header
            continue
        try:
            result.add(_parse_row(row, header, columns, path))
        except ValueError as error:
            raise InputError(path, str(error), row.line) from error
    return result


def _parse_row(row: Row, header: Row, columns: _PostColumns, path: Path) -> Reply:
    row.check_fits(header)
    if len(row.cells) == 1:
        raise ValueError(_column_problem(row.cells))
    fields = columns.field_values(header.cells, row.cells)
    post, text = (text_field(fields, name) for name in columns.pair(header.cells) or ())
    if text.startswith(("['", '["')) and text.endswith(("']", '"]')):
        raise ValueError(f"{reprlib.repr(text)} is a list; give each comment a row of its own")
    return Reply(post, text, sentiment_field(fields), row.line, image_paths(fields, path.parent))


def _read_without_header(sheet: Sheet, columns: _PostColumns, path: Path) -> list[Reply]:
    """Read a sheet that has no header. It must have two columns, with the post first."""
    if not sheet.rows:
        return []
    line, first = sheet.rows[0]
    located = columns.locate(tuple(first))
    if columns.chosen:
        absent = next(f for f in (*columns.chosen, "post", "comment") if f not in located)
        raise InputError(path, columns.describe_missing(absent, first), line)
    rows = _without_empty_columns(sheet.rows)
    numbered = rows[0].cells == ["0", "1"]  # pandas writes this header for unnamed columns
    if numbered or located.keys() & {"post", "comment", "comments", "text"}:
        problem = f"{reprlib.repr(first)} could be a header or a pair"
        raise InputError(path, f"{problem}; {_ADVICE}", line)
    for line, cells in rows:
        if len(cells) != 2:
            raise InputError(path, f"{_column_problem(cells)}; {_ADVICE}", line)
    return [Reply(post, text, None, line) for line, (post, text) in rows]


def _without_empty_columns(raw_rows: list[Row]) -> list[Row]:
    """Return cleaned rows, without the empty columns that spreadsheets save around a table."""
    rows = [Row(line, [clean_text(cell) for cell in cells]) for line, cells in raw_rows]
    used = {column for row in rows for column, cell in enumerate(row.cells) if cell}
    if len(used) < 2:
        used |= {0, 1}
    for _, cells in rows:
        cells[:] = [cell for column, cell in enumerate(cells) if column in used]
        while len(cells) > 2 and not cells[-1]:
            cells.pop()
    return rows


def _column_problem(cells: list[str]) -> str:
    if len(cells) > 2:
        count = f"{len(cells)} columns"
        cause = "a text holds a tab or a comma, or there is a further column, such as an index"
    else:
        count = "1 column"
        cause = "a text holds a line break, it is a title, or another delimiter parts the columns"
    return f"has {count}, not a post and a comment: {reprlib.repr(cells)}; perhaps {cause}"
