"""This module finds a comment's fields by the names that people use. Bad ones raise ValueError."""

import math
import re
import reprlib
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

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


def annotated_comment(
    time: float, text: str, fields: Mapping[str, object], line: int | None
) -> Comment:
    """A comment with the sentiment, generated flag and video that `fields` gives it."""
    video = text_field(fields, "video") or None
    return Comment(time, text, sentiment_field(fields), _generated(fields), video, line)


def annotations(comment: Comment) -> dict[str, int | str]:
    """Those of a comment's optional fields that are set, as `annotated_comment` takes them."""
    fields = {
        "sentiment": comment.sentiment,
        "generated": comment.generated or None,
        "video": comment.video,
    }
    return {name: value for name, value in fields.items() if value is not None}


def standard_name(key: str, synonyms: Mapping[str, set[str]]) -> str | None:
    """The field that a key in lower case stands for, if any."""
    key = key.translate(_SEPARATORS)
    for name, others in synonyms.items():
        if key == name or key in others:
            return name
    return None


def with_standard_names(
    row: Mapping[str, object], synonyms: Mapping[str, set[str]]
) -> dict[str, object]:
    """Add each field under its own name, where the row has it only under a synonym."""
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
    """The label as an index or a name."""
    label = text_field(fields, "sentiment")
    if _INDEX.fullmatch(label):
        return int(label)
    if label and not isinstance(fields["sentiment"], str):
        raise ValueError(f'"sentiment" is {reprlib.repr(label)}; it must be an index or a name')
    return label or None


def _generated(fields: Mapping[str, object]) -> bool:
    value = fields.get("generated", False)
    if isinstance(value, bool):
        return value
    flag = text_field(fields, "generated").lower()
    if flag not in _FLAGS:
        raise ValueError(f'"generated" is {reprlib.repr(value)}; write true or false')
    return _FLAGS[flag]


def text_field(fields: Mapping[str, object], name: str) -> str:
    """A field as clean text. Spreadsheets turn 2333 into a number, 2 into 2.0, a gap into NaN."""
    value = fields.get(name)
    if isinstance(value, str):
        return clean_text(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value).removesuffix(".0")
    raise ValueError(f'"{name}" is {reprlib.repr(value)}; it must be a string or a number')


_DECORATION = re.compile(r"""[\s_"'#:*.()\[\]-]""")


def plain_name(heading: str) -> str:
    """A heading without its case, width, spacing and punctuation."""
    return _DECORATION.sub("", unicodedata.normalize("NFKC", clean_text(heading)).casefold())


class Columns:
    """A field is where the user says, or else under its own name, or else under a synonym."""

    def __init__(self, synonyms: Mapping[str, set[str]], chosen: Mapping[str, str | None]) -> None:
        self._synonyms = synonyms
        self.chosen = {field: name for field, name in chosen.items() if name is not None}
        self.locate = lru_cache(maxsize=64)(self._locate)  # rows mostly share their headings

    def pick(self, headings: Sequence[str], cells: Sequence[object]) -> dict[str, object]:
        """A row's values by field."""
        fields = {}
        for field, places in self.locate(tuple(headings)).items():
            first, *others = (cells[at] if at < len(cells) else "" for at in places)
            for at, other in zip(places[1:], others, strict=True):
                if other != first:
                    raise ValueError(
                        f'"{headings[places[0]]}" and "{headings[at]}" differ; '
                        f'remove one, or rename one to "{field}"'
                    )
            fields[field] = first
        return fields

    def missing(self, field: str, headings: Sequence[str]) -> str:
        """What to say of headings that lack a field."""
        listed = ", ".join(reprlib.repr(heading) for heading in headings[:20] if heading)
        return f'has no "{self.chosen.get(field, field)}" among {listed or "its keys"}'

    def _locate(self, headings: tuple[str, ...]) -> dict[str, list[int]]:
        names = [plain_name(heading) for heading in headings]
        places = {
            field: [at for at, name in enumerate(names) if name == plain_name(wanted)]
            for field, wanted in self.chosen.items()
        }
        taken = {at for found in places.values() for at in found}
        for at, name in enumerate(names):
            field = standard_name(name, self._synonyms)
            if field is None or field in self.chosen or at in taken:
                continue
            if name == field or field not in names:
                places.setdefault(field, []).append(at)
        return {field: found for field, found in places.items() if found}
