"""Bilibili XML: `<d p="seconds,mode,...">text</d>` inside `<i>`."""

import reprlib
from collections.abc import Iterable
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import DRAWING, IMPOSSIBLE_TIME, Comment, CommentFile
from kibitz.formats.fields import annotated_comment, annotations
from kibitz.formats.markup import elements
from kibitz.formats.times import MAX_SECONDS

DRAWING_MODES = {7, 8, 9}  # positioned text, scripts, and BAS animations

_REFERENCES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
_HEADER = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<i>\n'
    "<chatserver>chat.bilibili.com</chatserver><chatid>0</chatid><mission>0</mission>"
    "<maxlimit>{count}</maxlimit><state>0</state><real_name>0</real_name><source>k-v</source>\n"
)
_PLAIN_STYLE = "1,25,16777215,0,0,0"  # scrolling, normal size, white; no date, pool or sender


def parse(document: str, path: Path) -> CommentFile:
    found = CommentFile()
    for line, text, attributes, version in elements(document, "d", path, found):
        try:
            time, mode = _time_and_mode(attributes.pop("p", None), version)
            if mode in DRAWING_MODES:
                found.skipped[DRAWING] += 1
            elif attributes:
                found.add(annotated_comment(time, text, attributes, line))
            else:
                found.add(Comment(time, text, line=line))
        except ValueError as error:
            raise InputError(path, str(error), line) from error
    if found.skipped[IMPOSSIBLE_TIME] and not found.comments:
        raise InputError(
            path,
            f"has no time between 0 and {MAX_SECONDS:,} seconds; if p gives the time third, "
            'in milliseconds, start the file with <?xml version="2.0"?>',
        )
    return found


def render(comments: Iterable[Comment]) -> bytes:
    elements = [_render_element(comment, serial) for serial, comment in enumerate(comments, 1)]
    return "".join([_HEADER.format(count=len(elements)), *elements, "</i>\n"]).encode()


def _render_element(comment: Comment, serial: int) -> str:
    attributes = "".join(
        f' {name}="{"true" if value is True else str(value).translate(_REFERENCES)}"'
        for name, value in annotations(comment).items()
    )
    text = comment.text.translate(_REFERENCES)
    return f'<d p="{comment.time},{_PLAIN_STYLE},{serial}"{attributes}>{text}</d>\n'


def _time_and_mode(p: str | None, version: str) -> tuple[float, int]:
    if p is None:
        raise ValueError("has a <d> without the p attribute that gives its time")
    fields = p.split(",", 4)
    try:
        if version == "2":
            return float(fields[2]) / 1000, int(fields[3])
        return float(fields[0]), int(fields[1])
    except (IndexError, ValueError) as error:
        layout = "id,pool,milliseconds,mode" if version == "2" else "seconds,mode"
        raise ValueError(f"p={reprlib.repr(p)} does not start with {layout}") from error
