"""This module reads the rows of a file of posts, and joins two files that are linked by an id."""

import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from kibitz.errors import InputError, import_extra
from kibitz.formats import jsonfile, jsonl
from kibitz.formats.fields import normalize_heading, text_field, with_standard_names
from kibitz.formats.odd_entries import OddEntries
from kibitz.formats.posts.reply import POST_SYNONYMS
from kibitz.formats.registry import has_suffix
from kibitz.formats.sheets import SUFFIXES, read_table
from kibitz.formats.textfile import check_size, read_bytes, read_text

POST_SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet", *SUFFIXES)

_POST_IDS = [
    "postid",
    "noteid",
    "awemeid",
    "videoid",
    "contentid",
    "submissionid",
    "linkid",
    "微博id",
]
_COMMENTS, _POSTS = (
    re.compile("(?i)comments?|评论"),
    re.compile("(?i)(?:content|post|submission|video|note)s?|微博|帖子"),
)


def read_rows(path: Path, odd: OddEntries) -> Iterator[tuple[int | None, Any]]:
    """Yield each row's line and value. Only a table with a column of ids is read here."""
    if has_suffix(path, (".parquet",)):
        parquet, data = import_extra("pyarrow.parquet", "parquet"), io.BytesIO(read_bytes(path))
        try:
            about = (file := parquet.ParquetFile(data)).metadata
            check_size(
                sum(about.row_group(n).total_byte_size for n in range(about.num_row_groups)), path
            )
            yield from enumerate(file.read().to_pylist(), 1)
        except (ValueError, OSError) as error:
            raise InputError(path, "is damaged or not Parquet") from error
    elif has_suffix(path, SUFFIXES):
        sheet = read_table(
            path, lambda cells: bool({*_POST_IDS, "id"} & set(map(normalize_heading, cells))), odd
        )
        for line, cells in sheet.rows if sheet.header else ():
            yield line, dict(zip(sheet.header.cells if sheet.header else (), cells, strict=False))
    elif has_suffix(path, (".json",)):
        for at, document in jsonfile.documents(read_text(path), path, odd):
            if isinstance(document, dict) and len(document) == 1 and "messages" not in document:
                [document] = document.values()  # such as {"data": [...]}
            is_rows = at is None and isinstance(document, list)
            yield from ((at, row) for row in (document if is_rows else [document]))
    else:
        yield from jsonl.parse_lines(read_text(path), odd, arrays=True)


def linked_rows(path: Path) -> list[tuple[int | None, dict[str, object]]]:
    """Return a file's comments, each with its post from a file such as `posts.csv` beside it."""
    for other in _siblings(path, _COMMENTS, _POSTS):
        with suppress(InputError, ValueError):
            comments, posts = _named_rows(path), _named_rows(other)
            link = next((key for key in _POST_IDS if comments and key in comments[0][1]), "")
            by_id = {_id(row, link if link in row else "id"): row for _, row in posts}
            if link and any(_id(row, link) in by_id for _, row in comments):
                return [
                    (line, _joined(by_id.get(_id(row, link), {}), row)) for line, row in comments
                ]
    return []


def is_linked_posts(path: Path) -> bool:
    return any(map(linked_rows, _siblings(path, _POSTS, _COMMENTS)))


def _siblings(path: Path, own: re.Pattern[str], other: re.Pattern[str]) -> list[Path]:
    """Return the files whose names differ only in the word for what they hold."""

    def rests(file: Path, word: re.Pattern[str]) -> set[str]:
        stem = file.name.removesuffix(".gz").rpartition(".")[0]
        return {stem[: found.start()] + stem[found.end() :] for found in word.finditer(stem)}

    files = sorted(path.parent.glob("*")) if (names := rests(path, own)) else []
    return [
        f for f in files if f != path and has_suffix(f, POST_SUFFIXES) and names & rests(f, other)
    ]


def _named_rows(path: Path) -> list[tuple[int | None, dict[str, object]]]:
    odd = OddEntries()
    rows = [
        (
            line,
            with_standard_names({normalize_heading(k): v for k, v in row.items()}, POST_SYNONYMS),
        )
        for line, row in read_rows(path, odd)
        if isinstance(row, dict)
    ]
    odd.judge(path, len(rows), Counter())
    return rows


def _id(row: dict[str, object], key: str) -> str:
    return text_field(row, key).removeprefix("t3_")  # Reddit's comments put this before the id


def _joined(post: dict[str, object], comment: dict[str, object]) -> dict[str, object]:
    body = post.get("post") or post.get("text") or post.get("description")
    text, label = comment.get("comment") or comment.get("text"), comment.get("sentiment")
    return {"title": post.get("title"), "post": body, "comment": text, "sentiment": label}
