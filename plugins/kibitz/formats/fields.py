"""This module finds a row's fields by the names in `data/names.yaml`, and reads their values.

A bad value raises ValueError.
"""

import math
import re
import reprlib
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import yaml

from kibitz.formats.comment import Comment, clean_text

NAMES = yaml.safe_load((Path(__file__).parent / "data" / "names.yaml").read_bytes())

_PUNCTUATION = re.compile(r"""[\s_"'#:*.()\[\]-]""")
_INDEX = re.compile(r"-?[0-9]{1,18}")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


@lru_cache(maxsize=1024)  # most rows have the same keys
def normalize_heading(heading: str) -> str:
    """Return a heading in lower case and normal width, without spaces or punctuation."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", clean_text(heading)).casefold())


@cache
def fields_by_name(table: str) -> dict[str, str]:
    """Return the field that each normalized name stands for, in one table of `NAMES`."""
    listed = NAMES[table].items()
    return {normalize_heading(name): field for field, names in listed for name in (field, *names)}


class Columns:
    """Columns locates each field by the user's choice, else its own name, else a synonym."""

    def __init__(self, headings: Sequence[str], known: dict[str, str], **chosen: str | None):
        self.headings, self.names = headings, list(map(normalize_heading, headings))
        self.chosen = {field: name for field, name in chosen.items() if name is not None}
        self.positions: dict[str, list[int]] = {}  # the columns of each field that has any
        by_choice = {normalize_heading(name): field for field, name in self.chosen.items()}
        for i, name in enumerate(self.names):
            field = known.get(name)
            if field in self.chosen or (field != name and field in self.names):
                field = None
            if field := by_choice.get(name, field):
                self.positions.setdefault(field, []).append(i)

    def values(self, cells: Sequence[object]) -> dict[str, Any]:
        """Return a row's values by field. Raise ValueError if two columns of one field differ."""
        fields = {}
        for field, positions in self.positions.items():
            fields[field], *others = (cells[i] if i < len(cells) else "" for i in positions)
            for i, other in zip(positions[1:], others, strict=True):
                if other != fields[field]:
                    both = f'"{self.headings[positions[0]]}" and "{self.headings[i]}"'
                    raise ValueError(f'{both} differ; remove one, or rename one to "{field}"')
        return fields

    def describe_missing(self, field: str) -> str:
        """Return the error message for a field that has no column."""
        listed = ", ".join(reprlib.repr(heading) for heading in self.headings[:20] if heading)
        return f'has no "{self.chosen.get(field, field)}" among {listed or "its keys"}'


@lru_cache(maxsize=256)  # most rows have the same keys
def _columns(keys: tuple[str, ...], table: str) -> Columns:
    return Columns(keys, fields_by_name(table))


class Fields(dict[str, Any]):
    """Fields is a row in which each field of a table in `NAMES` also has its standard name."""

    def __init__(self, row: Mapping[str, Any], table: str) -> None:
        self._written = tuple(row)
        super().__init__(row, **_columns(self._written, table).values(list(row.values())))

    def first_key(self, *keys: str) -> str:
        """Return the first of `keys` that the row has."""
        if key := next(filter(self.__contains__, keys), None):
            return key
        raise ValueError(f'has no "{keys[0]}" among the keys {reprlib.repr(list(self._written))}')


def lookup(value: Any, path: str) -> Any:
    """Return what is at a path such as `message.body`, or None.

    A number in the path picks from a list, or from a string of values between commas. A star
    joins the texts of a list.
    """
    path, star, inner = path.partition(".*.")
    for step in path.split("."):
        if step.isdecimal():
            items = value.split(",") if isinstance(value, str) else value
            value = items[int(step)] if isinstance(items, list) and int(step) < len(items) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    if star and isinstance(value, list):
        return "".join(str(lookup(each, inner) or "") for each in value)
    return value


def as_text(value: object, name: str = "text") -> str:
    """Return clean text, although spreadsheets turn 2333 into a number, 2 into 2.0, "" into NaN."""
    if isinstance(value, str):
        return clean_text(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    raise ValueError(f'"{name}" is {reprlib.repr(value)}; it must be a string or a number')


def as_sentiment(value: object) -> int | str | None:
    """Return a label as a class index or a name, or None if it is missing."""
    label = as_text(value, "sentiment")
    return int(index) if _INDEX.fullmatch(index := label.removesuffix(".0")) else label or None


def build_comment(time: float, text: str, fields: Mapping[str, Any], line: int | None) -> Comment:
    """Return a comment whose sentiment, origin and video are taken from `fields`."""

    def is_set(name: str) -> bool:
        value = fields.get(name)
        flag = value if isinstance(value, bool) else _FLAGS.get(as_text(value, name).lower())
        if flag is None:
            raise ValueError(f'"{name}" is {reprlib.repr(value)}; write true or false')
        return flag

    video, generated = as_text(fields.get("video"), "video") or None, is_set("generated")
    retrieved = generated and is_set("retrieved")  # elsewhere it may be a date
    sentiment = as_sentiment(fields.get("sentiment"))
    return Comment(time, text, sentiment, generated, video, line, retrieved)


def optional_fields(comment: Comment) -> dict[str, int | str]:
    """Return the comment's optional fields that are set, in the form that `build_comment` takes."""
    fields = {n: getattr(comment, n) for n in ("sentiment", "generated", "retrieved", "video")}
    return {name: each for name, each in fields.items() if each is not None and each is not False}
