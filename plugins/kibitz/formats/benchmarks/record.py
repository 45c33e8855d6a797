"""This module parses the records of Livebot and VideoIC, which have the same fields."""

import reprlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from kibitz.formats.benchmarks.json_stream import read_objects
from kibitz.formats.comment import MAX_COMMENT_LENGTH, Comment, clean_text
from kibitz.formats.fields import text_field
from kibitz.formats.times import parse_time

# For each number of classes, this maps `skep` (So-TVAE's sentiment label, 0 to 9) to our class.
# The two run in opposite directions: a `skep` of 0 is the most positive.
_SKEP_CLASSES = {
    3: (2, 2, 2, 1, 1, 1, 1, 0, 0, 0),
    5: (4, 4, 3, 3, 2, 2, 1, 1, 0, 0),
    10: (9, 8, 7, 6, 5, 4, 3, 2, 1, 0),
}
_TRUE_MARK = "1"  # marks a candidate that is a true comment

_clean = lru_cache(maxsize=2**16)(clean_text)  # a comment appears in dozens of contexts

Context = list[tuple[str, int | None]]  # each text with its distance in seconds, the nearest first


@dataclass(frozen=True, slots=True)
class Record:
    """A Record is one moment of a video. In all of its texts, spaces separate the words."""

    video: str
    second: int  # counted from 0, like the frames
    comments: list[Comment]
    context: list[str]  # the comment nearest to the moment comes last
    distances: list[int]  # seconds from the moment to each context comment; empty if unknown
    candidates: list[str]


@dataclass(frozen=True)
class Layout:
    """A Layout gives one benchmark's file names, and says how its records differ."""

    name: str
    splits: Sequence[Sequence[str]]  # the names that each split's file may have, the best first
    dictionary: str  # the name of the vocabulary file
    features: str  # the name of the file of frame features
    first_time: int  # the `time` of a video's first second
    context: Callable[[Any, int], Context]  # parses a record's `context`, given its `time`


def read_records(
    path: Path, layout: Layout, classes: int, skipped: Counter[str]
) -> Iterator[Record]:
    """Yield the records that have a true comment. Count what is left out in `skipped`."""
    parse = partial(_parse, layout=layout, classes=classes, skipped=skipped)
    for record in filter(None, read_objects(path, parse, skipped)):
        if record.comments:
            yield record
        else:
            skipped["records with no comment"] += 1


def require_keys(row: Mapping[str, Any], *keys: str) -> None:
    for key in keys:
        if key not in row:
            raise ValueError(f'has no "{key}"; its keys are {reprlib.repr(list(row))}')


def clean_texts(value: object, name: str) -> list[str]:
    """Return a list of cleaned texts, from one text or a list. `name` is for error messages."""
    return [
        _clean(each) if isinstance(each, str) else text_field({name: each}, name)
        for each in (value if isinstance(value, list) else [value])
    ]


def _parse(
    row: Mapping[str, Any], line: int | None, layout: Layout, classes: int, skipped: Counter[str]
) -> Record:
    require_keys(row, "video", "time", "context", "comment")
    video, time = text_field(row, "video"), int(parse_time(row["time"]))
    if not video:
        raise ValueError('"video" is empty')
    if time < layout.first_time:
        raise ValueError(f'"time" is {time}, but this benchmark counts from {layout.first_time}')
    second = time - layout.first_time

    references = clean_texts(row["comment"], "comment")
    labels = _labels(row.get("skep"), len(references), classes)
    candidates, marked = _candidates(row.get("candidate"))
    references += [text for text in marked if text not in references]
    comments = []
    for index, text in enumerate(references):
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
    """Return the class by comment index. As in the authors' code, a lone label goes to index 0."""
    if isinstance(skep, list) and len(skep) != comments:
        raise ValueError(f'"skep" has {len(skep)} labels for {comments} comments')
    labels = {index: label for index, label in enumerate(clean_texts(skep, "skep")) if label}
    for label in labels.values():
        if len(label) > 1 or label not in "0123456789":
            raise ValueError(f'"skep" is {reprlib.repr(skep)}; it must be from 0 to 9')
    return {index: _SKEP_CLASSES[classes][int(label)] for index, label in labels.items()}


def _candidates(value: object) -> tuple[list[str], list[str]]:
    """Return all the candidates, and those of them that are marked as true."""
    if value is None or isinstance(value, list):
        return clean_texts(value or [], "candidate"), []
    if not isinstance(value, dict):
        raise ValueError(f'"candidate" is {reprlib.repr(value)}; it must be {{text: mark}}')
    candidates = clean_texts(list(value), "candidate")
    marks = clean_texts(list(value.values()), "candidate")
    marked = [text for text, mark in zip(candidates, marks, strict=True) if mark == _TRUE_MARK]
    # One release of Livebot's script marks every candidate as true.
    return candidates, marked if len(marked) < len(candidates) else []
