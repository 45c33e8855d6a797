"""This module parses the records of the published benchmarks, with or without So-TVAE's labels.

Livebot (Ma et al., 2019) and VideoIC (Wang et al., 2020) have the same fields. Each record of CMAC
(Yang et al., 2019) has an article, images and a comment.
"""

import re
import reprlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.errors import InputError
from kibitz.formats.benchmarks.folder import SEPARATOR, read_objects
from kibitz.formats.benchmarks.pickles import FeatureFile
from kibitz.formats.comment import MAX_COMMENT_LENGTH, Comment, clean_text
from kibitz.formats.fields import Fields, as_text
from kibitz.formats.posts import Reply
from kibitz.formats.times import parse_time

# For each number of classes, this maps `skep` (So-TVAE's sentiment label, 0 to 9) to our class.
# The two run in opposite directions: a `skep` of 0 is the most positive.
_SKEP_CLASSES = {
    3: (2, 2, 2, 1, 1, 1, 1, 0, 0, 0),
    5: (4, 4, 3, 3, 2, 2, 1, 1, 0, 0),
    10: (9, 8, 7, 6, 5, 4, 3, 2, 1, 0),
}
_NEEDED = ("video", "time", "context", "comment")
_TRUE_MARK = "1"  # marks a candidate that is a true comment
_SECOND = re.compile(r"-?[0-9]{1,9}")  # a window can start before the video does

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


def read_records(path: Path, layout: Layout, classes: int, skipped: Counter) -> Iterator[Record]:
    """Yield the records that have a true comment. Count what is left out in `skipped`."""
    parse = partial(_parse, layout=layout, classes=classes, skipped=skipped)
    for record in filter(None, read_objects(path, parse, skipped)):
        if record.comments:
            yield record
        else:
            skipped["records with no comment"] += 1


def _texts(value: object, name: str) -> list[str]:
    """Return a list of cleaned texts, from one text or a list. `name` is for error messages."""
    listed = value if isinstance(value, list) else [value]
    return [_clean(each) if isinstance(each, str) else as_text(each, name) for each in listed]


def _parse(row: Fields, line: int | None, layout: Layout, classes: int, skipped: Counter) -> Record:
    video, time, around, said = (row[row.first_key(key)] for key in _NEEDED)
    video, time = as_text(video, "video"), int(parse_time(time))
    if not video:
        raise ValueError('"video" is empty')
    if time < layout.first_time:
        raise ValueError(f'"time" is {time}, but this benchmark counts from {layout.first_time}')
    second = time - layout.first_time

    references = _texts(said, "comment")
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
    context = [each for each in reversed(layout.context(around, time)) if each[0]]
    distances = [distance for _, distance in context if distance is not None]
    return Record(video, second, comments, [text for text, _ in context], distances, candidates)


def _labels(skep: object, comments: int, classes: int) -> dict[int, int]:
    """Return the class by comment index. As in the authors' code, a lone label goes to index 0."""
    if isinstance(skep, list) and len(skep) != comments:
        raise ValueError(f'"skep" has {len(skep)} labels for {comments} comments')
    labels = {index: label for index, label in enumerate(_texts(skep, "skep")) if label}
    for label in labels.values():
        if len(label) > 1 or label not in "0123456789":
            raise ValueError(f'"skep" is {reprlib.repr(skep)}; it must be from 0 to 9')
    return {index: _SKEP_CLASSES[classes][int(label)] for index, label in labels.items()}


def _candidates(value: object) -> tuple[list[str], list[str]]:
    """Return all the candidates, and those of them that are marked as true."""
    if value is None or isinstance(value, list):
        return _texts(value or [], "candidate"), []
    if not isinstance(value, dict):
        raise ValueError(f'"candidate" is {reprlib.repr(value)}; it must be {{text: mark}}')
    candidates = _texts(list(value), "candidate")
    marks = _texts(list(value.values()), "candidate")
    marked = [text for text, mark in zip(candidates, marks, strict=True) if mark == _TRUE_MARK]
    # One release of Livebot's script marks every candidate as true.
    return candidates, marked if len(marked) < len(candidates) else []


def _livebot_context(value: object, time: int) -> Context:
    """Split the context. The file lists the nearest comments first, earlier and later in turn."""
    if isinstance(value, dict):
        problem = f'"context" is {reprlib.repr(value)}, not comments joined by {SEPARATOR}'
        raise ValueError(f"{problem}; for contexts by second, run `kibitz prepare videoic`")
    listed = value.split(SEPARATOR) if isinstance(value, str) else value
    return [(text, None) for text in _texts(listed, "context")]


def _videoic_context(value: object, time: int) -> Context:
    """Drop the moment's own second, as the authors do, because it holds the true comments."""
    by_second = value or {}
    if not isinstance(by_second, dict) or not all(map(_SECOND.fullmatch, by_second)):
        raise ValueError(f'"context" is {reprlib.repr(value)}; it must be {{second: [comments]}}')
    seconds = sorted((abs(int(key) - time), int(key), key) for key in by_second if int(key) != time)
    return [(text, away) for away, _, key in seconds for text in _texts(by_second[key], "context")]


_LIVEBOT_SPLITS = (
    ["train-context-skep10.json", "train-context.json"],
    ["dev-candidate-skep10.json", "dev-candidate.json", "dev-context.json"],
    ["test-candidate-skep10.json", "test-candidate.json", "test-context.json"],
)
_VIDEOIC_SPLITS = (
    ["train-all10.json", "train.json"],
    ["dev-all10.json", "dev.json", "valid.json"],
    ["test-all10.json", "test.json"],
)
LIVEBOT = Layout("livebot", _LIVEBOT_SPLITS, "dicts-30000.json", "res18.pkl", 1, _livebot_context)
VIDEOIC = Layout("videoic", _VIDEOIC_SPLITS, "dict.json", "image.pkl", 0, _videoic_context)
CMAC_SPLITS = (["train.json"], ["valid.json", "dev.json"], ["test.json"])
CMAC_DICTIONARY = "dict_50000.json"


def read_news(
    path: Path, images: FeatureFile | None, skipped: Counter[str] | None = None
) -> Iterator[tuple[Reply, np.ndarray]]:
    """Yield each of CMAC's records, whose words stand apart, and its [images, features] array."""
    replies = read_objects(path, _parse_news, Counter() if skipped is None else skipped)
    if images is None:
        yield from ((reply, np.empty((0, 0), np.float16)) for reply in replies if reply)
        return
    listed = images.content
    if not isinstance(listed, list | tuple):
        raise InputError(images.path, "must hold a list, with an array of images for each record")
    number = 0
    for number, reply in enumerate(replies, 1):
        if reply and number <= len(listed):
            yield reply, images.vectors(listed[number - 1], f"entry {number:,}")
    if number != len(listed):
        problem = f"has {len(listed):,} entries for the {number:,} records of {path.name}"
        raise InputError(images.path, problem)


def _parse_news(row: Fields, line: int | None) -> Reply:
    post, text = (as_text(row[row.first_key(key)], key) for key in ("src", "tgt"))
    return Reply(post, text, line=line)
