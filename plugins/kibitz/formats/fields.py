"""This module finds a comment's fields by their common names. A bad value raises ValueError."""

import math
import re
import reprlib
from collections.abc import Mapping

from kibitz.formats.comment import Comment, clean_text

# Bilibili's `progress` is left out on purpose: some exports give it in seconds, some in ms.
SYNONYMS = {
    "time": {"seconds", "second", "sec", "timestamp", "offset", "start", "starttime", "videotime"}
    | {"时间", "時間", "秒", "秒数", "出现时间", "弹幕时间", "弹幕出现时间", "视频时间"},
    "text": {"comment", "content", "message", "body", "danmaku", "danmu"}
    | {"弹幕", "彈幕", "内容", "內容", "弹幕内容", "评论", "評論", "评论内容", "文本"},
    "sentiment": {"label", "情感", "标签", "標籤", "情感标签"},
    "video": {"videoid", "视频", "視頻"},
}
_SEPARATORS = str.maketrans("", "", " _-")
_INDEX = re.compile(r"-?[0-9]{1,18}")
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def build_comment(
    time: float, text: str, fields: Mapping[str, object], line: int | None
) -> Comment:
    """Return a comment whose sentiment, generated flag and video are taken from `fields`."""
    video = text_field(fields, "video") or None
    return Comment(time, text, sentiment_field(fields), _generated_field(fields), video, line)


def optional_fields(comment: Comment) -> dict[str, int | str]:
    """Return the comment's optional fields that are set, in the form that `build_comment` takes."""
    fields = {
        "sentiment": comment.sentiment,
        "generated": comment.generated or None,
        "video": comment.video,
    }
    return {name: value for name, value in fields.items() if value is not None}


def standard_name(key: str, synonyms: Mapping[str, set[str]]) -> str | None:
    """Return the name of the field that a lower-case key stands for, or None."""
    key = key.translate(_SEPARATORS)
    for name, others in synonyms.items():
        if key == name or key in others:
            return name
    return None


def with_standard_names(
    row: Mapping[str, object], synonyms: Mapping[str, set[str]]
) -> dict[str, object]:
    """Return a copy of the row, in which each field also appears under its standard name."""
    fields = dict(row)
    source: dict[str, str] = {}
    for key, value in row.items():
        name = standard_name(key, synonyms)
        if name is None or name in row:
            continue
        if name in source and fields[name] != value:
            raise ValueError(f'"{source[name]}" and "{key}" differ; rename one to "{name}"')
        fields[name], source[name] = value, key
    return fields


def sentiment_field(fields: Mapping[str, object]) -> int | str | None:
    """Return the sentiment label as a class index or a name, or None if it is missing."""
    label = text_field(fields, "sentiment")
    if _INDEX.fullmatch(label):
        return int(label)
    if label and not isinstance(fields["sentiment"], str):
        raise ValueError(f'"sentiment" is {reprlib.repr(label)}; it must be an index or a name')
    return label or None


def _generated_field(fields: Mapping[str, object]) -> bool:
    value = fields.get("generated", False)
    if isinstance(value, bool):
        return value
    flag = text_field(fields, "generated").lower()
    if flag not in _FLAGS:
        raise ValueError(f'"generated" is {reprlib.repr(value)}; write true or false')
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
