"""What Livebot and VideoIC share: a moment with its own context, comments and candidates."""

import reprlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from kibitz.formats.benchmarks.stream import read_objects
from kibitz.formats.comment import MAX_COMMENT_LENGTH, Comment, clean_text
from kibitz.formats.fields import text_field
from kibitz.formats.times import parse_time

# Our class for each `skep`, which runs the other way: its 0 is the most positive.
_SKEP_CLASSES = {
    3: (2, 2, 2, 1, 1, 1, 1, 0, 0, 0),
    5: (4, 4, 3, 3, 2, 2, 1, 1, 0, 0),
    10: (9, 8, 7, 6, 5, 4, 3, 2, 1, 0),
}
_TRUE = "1"  # a candidate's mark

_clean = lru_cache(maxsize=2**16)(clean_text)  # a comment stands in dozens of contexts

Context = list[tuple[str, int | None]]  # each text with its distance in seconds, the nearest first


@dataclass(frozen=True, slots=True)
class Record:
    """Its texts have a space between words."""

    video: str
    second: int  # from 0, as the frames count
    comments: list[Comment]
    context: list[str]  # the nearest to the moment last
    distances: list[int]  # of each of those from the moment, in seconds; empty if not known
    candidates: list[str]


@dataclass(frozen=True)
class Layout:
    name: str
    splits: Sequence[Sequence[str]]  # the names that each split's file may have, the best first
    dictionary: str
    features: str
    first_time: int  # the `time` of a video's first second
    context: Callable[[Any, int], Context]  # of a record's `context` and `time`


def read_records(
    path: Path, layout: Layout, classes: int, skipped: Counter[str]
) -> Iterator[Record]:
    """The records that have a true comment. What is left out is counted in `skipped`."""
    for record in read_objects(path, lambda row, line: _parse(row, line, layout, classes, skipped)):
        if record.comments:
            yield record
        else:
            skipped["records with no comment"] += 1


def require(row: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if key not in row:
            raise ValueError(f'has no "{key}"; its keys are {reprlib.repr(list(row))}')


def texts(value: object, name: str) -> list[str]:
    """A text, or a list of them, cleaned."""
    return [
        _clean(each) if isinstance(each, str) else text_field({name: each}, name)
        for each in (value if isinstance(value, list) else [value])
    ]


def _parse(
    row: Mapping[str, Any], line: int, layout: Layout, classes: int, skipped: Counter[str]
) -> Record:
    require(row, "video", "time", "context", "comment")
    video, time = text_field(row, "video"), int(parse_time(row["time"]))
    if not video:
        raise ValueError('"video" is empty')
    if time < layout.first_time:
        raise ValueError(f'"time" is {time}, but this benchmark counts from {layout.first_time}')
    second = time - layout.first_time

    true = texts(row["comment"], "comment")
    labels = _labels(row.get("skep"), len(true), classes)
    candidates, marked = _candidates(row.get("candidate"))
    true += [text for text in marked if text not in true]
    comments = []
    for index, text in enumerate(true):
        if not text:
            skipped["empty comments"] += 1
        elif len(text) - text.count(" ") > MAX_COMMENT_LENGTH:
            skipped["comments too long"] += 1
        else:
            comments.append(Comment(second, text, labels.get(index), line=line))

    skipped["empty candidates"] += candidates.count("")
    candidates = [text for text in candidates if text]
    if candidates and not any(comment.text in candidates for comment in comments):
        skipped["lists of candidates with no true comment"] += 1
        candidates = []
    context = [each for each in reversed(layout.context(row["context"], time)) if each[0]]
    distances = [distance for _, distance in context if distance is not None]
    return Record(video, second, comments, [text for text, _ in context], distances, candidates)


def _labels(skep: object, comments: int, classes: int) -> dict[int, int]:
    """By comment. The authors pair a record's one label with its first comment."""
    if isinstance(skep, list) and len(skep) != comments:
        raise ValueError(f'"skep" has {len(skep)} labels for {comments} comments')
    labels = {index: label for index, label in enumerate(texts(skep, "skep")) if label}
    for label in labels.values():
        if len(label) > 1 or label not in "0123456789":
            raise ValueError(f'"skep" is {reprlib.repr(skep)}; it must be from 0 to 9')
    return {index: _SKEP_CLASSES[classes][int(label)] for index, label in labels.items()}


def _candidates(value: object) -> tuple[list[str], list[str]]:
    """All of them, and those that are marked as true."""
    if value is None or isinstance(value, list):
        return texts(value or [], "candidate"), []
    if not isinstance(value, dict):
        raise ValueError(f'"candidate" is {reprlib.repr(value)}; it must be {{text: mark}}')
    candidates = texts(list(value), "candidate")
    marks = texts(list(value.values()), "candidate")
    marked = [text for text, mark in zip(candidates, marks, strict=True) if mark == _TRUE]
    # One release of Livebot's script marks every candidate as true.
    return candidates, marked if len(marked) < len(candidates) else []
