"""This module reads posts from tables, and from rows that may list many comments or turns."""

import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from kibitz.errors import InputError
from kibitz.formats.comment import OWN, clean_text
from kibitz.formats.fields import Columns, sentiment_field, text_field, with_standard_names
from kibitz.formats.jsonl import with_lowercase_keys
from kibitz.formats.posts.reply import (
    POST_SYNONYMS,
    PostFile,
    Reply,
    image_paths,
    plain_field,
    post_text,
)
from kibitz.formats.posts.sources import POST_SUFFIXES, is_linked_posts, linked_rows, read_rows
from kibitz.formats.registry import has_suffix, require_suffix
from kibitz.formats.rows import lookup
from kibitz.formats.sheets import SUFFIXES, Row, read_table

# These pairs of fields can be the post and its comment, the likeliest first. "comments" comes late,
# because beside a text column it often holds the number of comments.
_PAIRS = (
    ("post", "comment"),
    ("post", "text"),
    ("post", "comments"),
    ("text", "comment"),
    ("text", "comments"),
    ("description", "comment"),
    ("title", "comment"),
    ("images", "comment"),  # posts that are pictures with no text
)
_ADVICE = 'head the columns "post" and "comment", or give --post-column and --text-column'
_COUNT_OR_LABEL = re.compile(
    r"(?i)-?[\d.,]+[km万]?|pos(?:itive)?|neg(?:ative)?|neutral|[正负負中][面向性]"
)
_LABEL_HEADING = re.compile(r"(?i)category|class|emotion|polarity|rating|score|类别|分类|评分")
_ANSWERING_ROLES, _OTHER_ROLES = (
    {"assistant", "gpt", "model", "bot"},
    {"system", "developer", "tool"},
)


def is_post_file(path: Path) -> bool:
    """Return whether this is a file of posts. Only .json is opened, as most holds none."""
    if has_suffix(path, (".json",)):
        with suppress(InputError):
            read_posts(path)
            return True
        return False
    return has_suffix(path, POST_SUFFIXES)


def read_posts(
    path: Path, post_column: str | None = None, text_column: str | None = None
) -> PostFile:
    """Read each comment with its post, in order, from a file or from the files of a folder."""
    result = PostFile()
    if path.is_dir():
        for file in filter(is_post_file, sorted(path.iterdir())):
            found = read_posts(file, post_column, text_column)
            result.replies += found.replies
            result.skipped += found.skipped
        return result
    try:
        if require_suffix(path, POST_SUFFIXES, "a post file") in SUFFIXES:
            _add_table(path, post_column, text_column, result)
        else:
            _add_rows(read_rows(path, result.odd), path, result, post_column, text_column)
        _judge(result, path, text_column)
    except InputError:
        result = PostFile()
        if rows := linked_rows(path):
            _add_rows(iter(rows), path, result)
            _judge(result, path, text_column)
        elif not is_linked_posts(path):  # such a file is read together with its comments
            raise
    return result


def _judge(result: PostFile, path: Path, text_column: str | None) -> None:
    result.odd.judge(path, len(result.replies), result.skipped)
    texts = [reply.text for reply in result.replies]
    texts = texts[1:] if len(texts) > 2 else texts  # the first may be a heading that is not known
    if not text_column and texts[1:] and all(map(_COUNT_OR_LABEL.fullmatch, texts)):
        problem = f"has counts or labels where comments should be, such as {texts[1]!r}"
        raise InputError(path, f"{problem}; if they are comments, name their --text-column")


def _add_rows(
    rows: Iterator[tuple[int | None, Any]],
    path: Path,
    result: PostFile,
    post_key: str | None = None,
    text_key: str | None = None,
) -> None:
    for line, row in rows:
        with result.odd.skipping(line):
            if not isinstance(row, dict | list):
                raise ValueError(f"holds {reprlib.repr(row)}, not an object")
            row = {"turns": row} if isinstance(row, list) else row
            fields = with_standard_names(with_lowercase_keys(row.items()), POST_SYNONYMS)
            fields |= {"post": row[post_key], "title": None} if post_key in row else {}
            fields |= {"comment": row[text_key], "comments": None} if text_key in row else {}
            if isinstance(turns := fields.get("turns"), list) and not fields.keys() & {
                "comment",
                "comments",
            }:
                for post, text in _answers(turns):
                    result.add(Reply(post, text, None, line))
                continue
            post, entries = _post_and_comments(fields, row)
            images = image_paths(fields, path.parent)
            if not entries:
                result.skipped["post with no comments"] += 1
            for entry in entries:
                mark = (entry if isinstance(entry, dict) else {}).get("generated")
                # `kibitz reply --json` lists words, and calls a retrieved reply not generated.
                if (
                    _is_true(mark)
                    or _is_true(fields.get("generated"))
                    or (mark is False and "words" in row)
                ):
                    result.skipped[OWN] += 1
                    continue
                with result.odd.skipping(line):
                    result.add(Reply(post, *_text_and_label(entry), line, images))


def _is_true(flag: object) -> bool:
    return str(flag).strip().lower() == "true"


def _answers(turns: list[Any]) -> list[tuple[str, str]]:
    """Pair each turn with the one before it. Of a chat with an assistant, take only its answers."""
    said = []
    for turn in turns:
        fields = turn if isinstance(turn, dict) else {"content": turn}
        if fields.keys() & {"post", "comment", "comments", "messages"}:
            raise ValueError("is an array of posts; give each a line, or name the file .json")
        text = fields[_first_key(fields, fields, "content", "value", "text")]
        if isinstance(text, list):  # the parts of a message, of which pictures have no text
            text = " ".join(str(lookup(part, "text") or "") for part in text)
        if (role := str(fields.get("role") or fields.get("from")).lower()) not in _OTHER_ROLES:
            said.append((role in _ANSWERING_ROLES, text_field({"content": text}, "content")))
    if len(said) < 2:
        raise ValueError("has fewer than two turns")
    has_assistant = any(answers for answers, _ in said)
    return [(a[1], b[1]) for a, b in pairwise(said) if not has_assistant or b[0] > a[0]]


def _post_and_comments(
    fields: Mapping[str, object], row: Mapping[str, object]
) -> tuple[str, list[object]]:
    has_comments = "comments" in fields or "comment" in fields
    post_names = ("post", "text", "description", "title") if has_comments else ("post",)
    is_picture_alone = fields.get("images") and not any(map(fields.__contains__, post_names))
    post = "" if is_picture_alone else post_text(fields, _first_key(fields, row, *post_names))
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
        return plain_field({"comment": entry}, "comment"), None
    fields = with_standard_names(with_lowercase_keys(entry.items()), POST_SYNONYMS)
    return plain_field(fields, _first_key(fields, entry, "text", "comment")), sentiment_field(
        fields
    )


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
            if "generated" in columns.positions and _is_true(
                columns.values(row.cells)["generated"]
            ):
                result.skipped[OWN] += 1
            else:
                result.add(_parse_row(row, header, columns, path))


def _pair(columns: Columns) -> tuple[str, ...]:
    """Return the fields of the post and of its comment, or nothing if the row is no header."""
    return next((p for p in _PAIRS if set(columns.chosen) <= set(p) <= set(columns.positions)), ())


def _parse_row(row: Row, header: Row, columns: Columns, path: Path) -> Reply:
    row.check_fits(header)
    if len(row.cells) == 1:
        raise ValueError(_column_problem(row.cells))
    fields = columns.values(row.cells)
    body, comment = _pair(columns)
    fields |= {"title": None} if "post" in columns.chosen else {}
    post, text = "" if body == "images" else post_text(fields, body), plain_field(fields, comment)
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
    if numbered or columns.positions or _LABEL_HEADING.fullmatch(rows[0].cells[-1]):
        problem = f"{reprlib.repr(columns.headings)} could be a header or a pair"
        raise InputError(path, f"{problem}; {_ADVICE}", rows[0].line)
    for line, cells in rows:
        if len(cells) == 2:
            post, text = (plain_field({"cell": cell}, "cell") for cell in cells)
            result.add(Reply(post, text, None, line))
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
