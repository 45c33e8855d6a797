"""This module reads the rows of a file of posts, and joins two files that are linked by an id."""

import io
import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kibitz.errors import InputError, import_extra
from kibitz.formats.comment import clean_text
from kibitz.formats.fields import NAMES, Columns, Fields, as_text, fields_by_name, normalize_heading
from kibitz.formats.jsonl import Numbered, documents, parse_lines
from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.posts.reply import PostFile
from kibitz.formats.registry import has_suffix, require_suffix
from kibitz.formats.sheets import SUFFIXES, Row, read_table
from kibitz.formats.textfile import check_size, read_bytes, read_text

POST_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet", *SUFFIXES)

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
_POST_IDS = list(map(normalize_heading, NAMES["post ids"]))
_NAMED_COMMENTS = re.compile("(?i)comments?|评论")
_NAMED_POSTS = re.compile("(?i)(?:content|post|submission|video|note)s?|微博|帖子")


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
            _add_table(path, result, post_column, text_column)
        else:
            _add_objects(path, result, post_column, text_column)
        return _judged(result, path, text_column)
    except InputError:
        result = PostFile()
        if not (rows := _linked_rows(path)):
            if any(map(_linked_rows, _siblings(path, _NAMED_POSTS, _NAMED_COMMENTS))):
                return result  # these posts are read together with their comments
            raise
    for line, fields in rows:
        with result.odd.skipping(line):
            result.add_row(Fields(fields, "posts"), line, path.parent)
    return _judged(result, path, text_column)


def _judged(result: PostFile, path: Path, text_column: str | None) -> PostFile:
    result.odd.judge(path, len(result.replies), result.skipped)
    texts = [reply.text for reply in result.replies]
    texts = texts[1:] if len(texts) > 2 else texts  # the first may be a heading that is not known
    if not text_column and texts[1:] and all(map(_COUNT_OR_LABEL.fullmatch, texts)):
        problem = f"has counts or labels where comments should be, such as {texts[1]!r}"
        raise InputError(path, f"{problem}; if they are comments, name their --text-column")
    return result


def _add_objects(path: Path, result: PostFile, post: str | None, text: str | None) -> None:
    for line, row in _objects(path, result.odd):
        with result.odd.skipping(line):
            if not isinstance(row := {"turns": row} if isinstance(row, list) else row, dict):
                raise ValueError(f"holds {reprlib.repr(row)}, not an object")
            fields = Fields(row, "posts")
            fields |= {"post": row[post], "title": None} if post in row else {}
            fields |= {"comment": row[text], "comments": None} if text in row else {}
            result.add_row(fields, line, path.parent)


def _objects(path: Path, odd: OddEntries) -> Numbered:
    """Yield each row's line and value. Only a table with a column of ids is read here."""
    if has_suffix(path, (".parquet",)):
        parquet, data = import_extra("pyarrow.parquet", "parquet"), io.BytesIO(read_bytes(path))
        try:
            file = parquet.ParquetFile(data)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_size(sum(group.total_byte_size for group in groups), path)
            yield from enumerate(file.read().to_pylist(), 1)
        except (ValueError, OSError) as error:
            raise InputError(path, "is damaged or not Parquet") from error
    elif has_suffix(path, SUFFIXES):
        ids = {*_POST_IDS, "id"}
        header, rows, _ = read_table(path, lambda row: ids & {*map(normalize_heading, row)}, odd)
        if header:
            yield from ((line, dict(zip(header.cells, row, strict=False))) for line, row in rows)
    elif has_suffix(path, (".json",)):
        for at, document in documents(read_text(path), path, odd):
            if isinstance(document, dict) and len(document) == 1 and "messages" not in document:
                [document] = document.values()  # such as {"data": [...]}
            is_rows = at is None and isinstance(document, list)
            yield from ((at, row) for row in (document if is_rows else [document]))
    else:
        yield from parse_lines(read_text(path), odd, arrays=True)


def _add_table(path: Path, result: PostFile, post: str | None, text: str | None) -> None:
    """Add the rows of a table, each of which holds a post and one comment."""

    def columns_of(cells: Sequence[str]) -> Columns:
        return Columns(cells, fields_by_name("posts"), post=post, comment=text)

    header, rows, result.skipped = read_table(path, lambda row: _pair(columns_of(row)), result.odd)
    if header is None:
        return _add_pairs(rows, columns_of(rows[0].cells), path, result) if rows else None
    columns = columns_of(header.cells)
    for row in rows:
        if row.filled() == header.filled() and _pair(columns_of(row.cells)):
            header, columns = row, columns_of(row.cells)  # each joined file has its own header
            continue
        with result.odd.skipping(row.line):
            row.check_fits(header)
            if len(row.cells) == 1:
                raise ValueError(_column_problem(row.cells))
            result.add_row(_table_fields(row.cells, columns), row.line, path.parent)


def _pair(columns: Columns) -> tuple[str, ...]:
    """Return the fields of the post and of its comment, or nothing if the row is no header."""
    return next((p for p in _PAIRS if set(columns.chosen) <= set(p) <= set(columns.positions)), ())


def _table_fields(cells: list[str], columns: Columns) -> Fields:
    fields, (body, comment) = columns.values(cells), _pair(columns)
    text = clean_text(fields[comment])
    if text.startswith(("['", '["')) and text.endswith(("']", '"]')):
        raise ValueError(f"{reprlib.repr(text)} is a list; give each comment a row of its own")
    fields |= {"post": "" if body == "images" else fields[body], "comment": text}
    fields.pop("comments", None)
    return Fields(fields | ({"title": None} if "post" in columns.chosen else {}), "posts")


def _add_pairs(rows: list[Row], columns: Columns, path: Path, result: PostFile) -> None:
    """Add rows that have no header: two cells each, the post first. `columns` is the first row."""
    if columns.chosen:
        absent = next(f for f in (*columns.chosen, "post", "comment") if f not in columns.positions)
        raise InputError(path, columns.describe_missing(absent), rows[0].line)
    # Spreadsheets save empty columns around a table.
    used = {column for row in rows for column, cell in enumerate(row.cells) if clean_text(cell)}
    used |= {0, 1} if len(used) < 2 else set()
    for line, written in rows:
        cells = [clean_text(cell) for column, cell in enumerate(written) if column in used]
        while len(cells) > 2 and not cells[-1]:
            cells.pop()
        is_numbered = cells == ["0", "1"]  # pandas writes this header for unnamed columns
        may_be_header = is_numbered or columns.positions or _LABEL_HEADING.fullmatch(cells[-1])
        if line == rows[0].line and may_be_header:
            problem = f"{reprlib.repr(columns.headings)} could be a header or a pair"
            raise InputError(path, f"{problem}; {_ADVICE}", line)
        with result.odd.skipping(line):
            if len(cells) != 2:
                raise ValueError(f"{_column_problem(cells)}; {_ADVICE}")
            pair = Fields({"post": cells[0], "comment": cells[1]}, "posts")
            result.add_row(pair, line, path.parent)


def _column_problem(cells: list[str]) -> str:
    problem = f"not a post and a comment: {reprlib.repr(cells)}; perhaps a text holds"
    if len(cells) > 2:
        cause = "a tab or a comma, or there is a further column, such as an index"
        return f"has {len(cells)} columns, {problem} {cause}"
    return f"has 1 column, {problem} a line break, it is a title, or another delimiter parts them"


def _linked_rows(path: Path) -> list[tuple[int | None, dict[str, Any]]]:
    """Return a file's comments, each with its post from a file such as `posts.csv` beside it."""
    for other in _siblings(path, _NAMED_COMMENTS, _NAMED_POSTS):
        with suppress(InputError, ValueError):
            comments, posts = list(_named_rows(path)), _named_rows(other)
            link = next((key for key in _POST_IDS if comments and key in comments[0][1]), "")
            by_id = {_id(row, link if link in row else "id"): row for _, row in posts}
            if link and any(_id(row, link) in by_id for _, row in comments):
                return [(at, _joined(by_id.get(_id(row, link), {}), row)) for at, row in comments]
    return []


def _siblings(path: Path, own: re.Pattern[str], other: re.Pattern[str]) -> Iterable[Path]:
    """Yield the files whose names differ only in the word for what they hold."""

    def rests(file: Path, word: re.Pattern[str]) -> set[str]:
        stem = file.name.removesuffix(".gz").rpartition(".")[0]
        return {stem[: found.start()] + stem[found.end() :] for found in word.finditer(stem)}

    for file in sorted(path.parent.glob("*")) if (names := rests(path, own)) else ():
        if file != path and has_suffix(file, POST_SUFFIXES) and names & rests(file, other):
            yield file


def _named_rows(path: Path) -> Numbered:
    odd = OddEntries()
    rows = [(line, row) for line, row in _objects(path, odd) if isinstance(row, dict)]
    odd.judge(path, len(rows), Counter())
    for line, row in rows:
        yield line, Fields({normalize_heading(key): row[key] for key in row}, "posts")


def _id(row: dict[str, Any], key: str) -> str:
    return as_text(row.get(key), key).removeprefix("t3_")  # Reddit puts this before a post's id


def _joined(post: dict[str, Any], comment: dict[str, Any]) -> dict[str, Any]:
    body = post.get("post") or post.get("text") or post.get("description")
    text, label = comment.get("comment") or comment.get("text"), comment.get("sentiment")
    return {"title": post.get("title"), "post": body, "comment": text, "sentiment": label}
