"""This module finds a row's fields by their common names. A bad value raises ValueError."""

import math
import re
import reprlib
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from kibitz.formats.comment import Comment, clean_text

SYNONYMS = {
    "time": {"seconds", "second", "sec", "timestamp", "offset", "start", "starttime", "videotime"}
    | {"时间", "時間", "秒", "秒数", "出现时间", "弹幕时间", "弹幕出现时间", "视频时间"},
    "text": {"comment", "content", "message", "body", "danmaku", "danmu"}
    | {"弹幕", "彈幕", "内容", "內容", "弹幕内容", "评论", "評論", "评论内容", "文本"},
    "sentiment": {"label", "情感", "标签", "標籤", "情感标签"},
    "video": {"videoid", "视频", "視頻"},
}
_PUNCTUATION = re.compile(r"""[\s_"'#:*.()\[\]-]""")
_INDEX = re.compile(r"-?[0-9]{1,18}")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


class Columns:
    """Columns locates each field by the user's choice, else its own name, else a synonym."""

    def __init__(
        self, headings: Sequence[str], synonyms: Mapping[str, set[str]], **chosen: str | None
    ) -> None:
        self.headings, self.names = headings, list(map(normalize_heading, headings))
        self.chosen = {field: name for field, name in chosen.items() if name is not None}
        self.positions: dict[str, list[int]] = {}  # the columns of each field that has any
        by_choice = {normalize_heading(name): field for field, name in self.chosen.items()}
        for i, name in enumerate(self.names):
            field = standard_name(name, synonyms)
            if field in self.chosen or (field != name and field in self.names):
                field = None
            if field := by_choice.get(name, field):
                self.positions.setdefault(field, []).append(i)

    def values(self, cells: Sequence[object]) -> dict[str, object]:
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


@lru_cache(maxsize=1024)  # most rows have the same keys
def normalize_heading(heading: str) -> str:
    """Return a heading in lower case and normal width, without spaces or punctuation."""
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", clean_text(heading)).casefold())


def build_comment(
    time: float, text: str, fields: Mapping[str, object], line: int | None
) -> Comment:
    """Return a comment whose sentiment, generated flag and video are taken from `fields`."""
    video = text_field(fields, "video") or None
    generated = _flag_field(fields, "generated")
    retrieved = generated and _flag_field(fields, "retrieved")  # elsewhere it may be a date
    return Comment(time, text, sentiment_field(fields), generated, video, line, retrieved)


def optional_fields(comment: Comment) -> dict[str, int | str]:
    """Return the comment's optional fields that are set, in the form that `build_comment` takes."""
    fields = {
        "sentiment": comment.sentiment,
        "generated": comment.generated or None,
        "retrieved": comment.retrieved or None,
        "video": comment.video,
    }
    return {name: value for name, value in fields.items() if value is not None}


def standard_name(key: str, synonyms: Mapping[str, set[str]]) -> str | None:
    """Return the name of the field that a key stands for, or None."""
    key = normalize_heading(key)
    return next((name for name, others in synonyms.items() if key == name or key in others), None)


def with_standard_names(
    row: Mapping[str, object], synonyms: Mapping[str, set[str]]
) -> dict[str, object]:
    """Return a copy of the row, in which each field also appears under its standard name."""
    return dict(row) | Columns(list(row), synonyms).values(list(row.values()))


def sentiment_field(fields: Mapping[str, object]) -> int | str | None:
    """Return the sentiment label as a class index or a name, or None if it is missing."""
    label = text_field(fields, "sentiment")
    if _INDEX.fullmatch(index := label.removesuffix(".0")):
        return int(index)
    return label or None


def _flag_field(fields: Mapping[str, object], name: str) -> bool:
    value = fields.get(name, False)
    flag = (str(value) if isinstance(value, bool) else text_field(fields, name)).lower()
    if flag not in _FLAGS:
        raise ValueError(f'"{name}" is {reprlib.repr(value)}; write true or false')
    return _FLAGS[flag]


def text_field(fields: Mapping[str, object], name: str) -> str:
    """Return clean text, although spreadsheets turn 2333 into a number, 2 into 2.0, "" into NaN."""
    value = fields.get(name)
    if isinstance(value, str):
        return clean_text(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    raise ValueError(f'"{name}" is {reprlib.repr(value)}; it must be a string or a number')
