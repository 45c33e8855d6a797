"""This module reads posts from lines of JSON, which may list many comments, or from tables."""

import reprlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import clean_text
from kibitz.formats.fields import Columns, sentiment_field, text_field, with_standard_names
from kibitz.formats.jsonl import parse_lines, with_lowercase_keys
from kibitz.formats.posts.reply import POST_SYNONYMS, PostFile, Reply, image_paths
from kibitz.formats.registry import has_suffix, require_suffix
from kibitz.formats.sheets import SUFFIXES, Row, read_table
from kibitz.formats.textfile import read_text

# These pairs of fields can be the post and its comment, the likeliest first. "comments" comes late,
# because beside a text column it often holds the number of comments.
_PAIRS = (
    ("post", "comment"),
    ("post", "text"),
    ("post", "comments"),
    ("text", "comment"),
    ("text", "comments"),
    ("images", "comment"),  # posts that are pictures with no text
)
_ADVICE = 'head the columns "post" and "comment", or give --post-column and --text-column'
_POST_SUFFIXES = (".jsonl", ".ndjson", *SUFFIXES)


def is_post_file(path: Path) -> bool:
    """Return whether the name ends in a known format's suffix. The file is not opened."""
    return has_suffix(path, _POST_SUFFIXES)


def read_posts(
    path: Path, post_column: str | None = None, text_column: str | None = None
) -> PostFile:
    """Read each comment with its post, in the file's order. JSON Lines ignores the columns."""
    result = PostFile()
    if require_suffix(path, _POST_SUFFIXES, "a post file") in SUFFIXES:
        _add_table(path, post_column, text_column, result)
    else:
        _add_json_lines(path, result)
    result.odd.judge(path, len(result.replies), result.skipped)
    return result


def _add_json_lines(path: Path, result: PostFile) -> None:
    for line, row in parse_lines(read_text(path), result.odd):
        with result.odd.skipping(line):
            fields = with_standard_names(with_lowercase_keys(row.items()), POST_SYNONYMS)
            post, entries = _post_and_comments(fields, row)
            images = image_paths(fields, path.parent)
            if not entries:
                result.skipped["post with no comments"] += 1
            for entry in entries:
                with result.odd.skipping(line):
                    result.add(Reply(post, *_text_and_label(entry), line, images))


def _post_and_comments(
    fields: Mapping[str, object], row: Mapping[str, object]
) -> tuple[str, list[object]]:
    has_comments = "comments" in fields or "comment" in fields
    post_names = ("post", "text") if has_comments else ("post",)
    is_picture_alone = fields.get("images") and not any(map(fields.__contains__, post_names))
    post = "" if is_picture_alone else text_field(fields, _first_key(fields, row, *post_names))
    if fields.get("comments") and fields.get("comment"):
        raise ValueError('has both "comments" and "comment"; keep one')

    # A table exported as JSON has every key in every row, with null in the gaps.
    comment_names = ("comment",) if fields.get("comment") else ("comments", "comment", "text")
    key = _first_key(fields, row, *comment_names)
    value = fields[key]
    if isinstance(value, list):  # Chinese keys have no plural, so "comment" may be a list too
        return post, value
    if key != "comments":
        return post, [{"comment": value, "sentiment": fields.get("sentiment")}]
    if isinstance(value, dict) or text_field(fields, key):
        raise ValueError(
            f'"comments" is {reprlib.repr(value)}, not a list; write [...], or "comment" for one'
        )
    return post, []


def _text_and_label(entry: object) -> tuple[str, int | str | None]:
    if not isinstance(entry, dict):
        return text_field({"comment": entry}, "comment"), None
    fields = with_standard_names(with_lowercase_keys(entry.items()), POST_SYNONYMS)
    return text_field(fields, _first_key(fields, entry, "text", "comment")), sentiment_field(fields)


def _first_key(fields: Mapping[str, object], written: Mapping[str, object], *names: str) -> str:
    """Return the first of `names` that is in `fields`. An error lists the keys of `written`."""
    if key := next(filter(fields.__contains__, names), None):
        return key
    raise ValueError(f'has no "{names[0]}" among the keys {reprlib.repr(list(written))}')


def _add_table(path: Path, post: str | None, text: str | None, result: PostFile) -> None:
    """Add the rows of a table, each of which holds a post and one comment."""

    def columns_of(cells: Sequence[str]) -> Columns:
        return Columns(cells, POST_SYNONYMS, post=post, comment=text)

    sheet = read_table(path, lambda cells: bool(_pair(columns_of(cells))), result.odd)
    result.skipped, header = sheet.skipped, sheet.header
    if header is None:
        if sheet.rows:
            _add_without_header(sheet.rows, columns_of(sheet.rows[0].cells), path, result)
        return
    columns = columns_of(header.cells)
    for row in sheet.rows:
        if row.filled() == header.filled() and _pair(columns_of(row.cells)):
            header, columns = row, columns_of(row.cells)  # each joined file has its own header
            continue
        with result.odd.skipping(row.line):
            result.add(_parse_row(row, header, columns, path))


def _pair(columns: Columns) -> tuple[str, ...]:
    """Return the fields of the post and of its comment, or nothing if the row is no header."""
    return next((p for p in _PAIRS if set(columns.chosen) <= set(p) <= set(columns.positions)), ())


def _parse_row(row: Row, header: Row, columns: Columns, path: Path) -> Reply:
    row.check_fits(header)
    if len(row.cells) == 1:
        raise ValueError(_column_problem(row.cells))
    fields = columns.values(row.cells)
    post, text = ("" if name == "images" else text_field(fields, name) for name in _pair(columns))
    if text.startswith(("['", '["')) and text.endswith(("']", '"]')):
        raise ValueError(f"{reprlib.repr(text)} is a list; give each comment a row of its own")
    return Reply(post, text, sentiment_field(fields), row.line, image_paths(fields, path.parent))


def _add_without_header(rows: list[Row], columns: Columns, path: Path, result: PostFile) -> None:
    """Add rows that have two cells each, the post first. `columns` comes from the first row."""
    if columns.chosen:
        absent = next(f for f in (*columns.chosen, "post", "comment") if f not in columns.positions)
        raise InputError(path, columns.describe_missing(absent), rows[0].line)
    rows = _without_empty_columns(rows)
    numbered = rows[0].cells == ["0", "1"]  # pandas writes this header for unnamed columns
    if numbered or columns.positions.keys() & {"post", "comment", "comments", "text"}:
        problem = f"{reprlib.repr(columns.headings)} could be a header or a pair"
        raise InputError(path, f"{problem}; {_ADVICE}", rows[0].line)
    for line, cells in rows:
        if len(cells) == 2:
            result.add(Reply(cells[0], cells[1], None, line))
        else:
            result.odd.add(ValueError(f"{_column_problem(cells)}; {_ADVICE}"), line)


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
