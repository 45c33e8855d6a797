"""This module describes VideoIC's files (Wang et al., 2020), with or without So-TVAE's labels."""

import re
import reprlib

from kibitz.formats.benchmarks.record import Context, Layout, clean_texts

_SECOND = re.compile(r"-?[0-9]{1,9}")  # a window can start before the video does


def _context(value: object, time: int) -> Context:
    """Drop the moment's own second, as the authors do, because it holds the true comments."""
    by_second = value or {}
    if not isinstance(by_second, dict) or not all(map(_SECOND.fullmatch, by_second)):
        raise ValueError(f'"context" is {reprlib.repr(value)}; it must be {{second: [comments]}}')
    seconds = sorted((abs(int(key) - time), int(key), key) for key in by_second)
    return [
        (text, distance)
        for distance, _, key in seconds
        if distance
        for text in clean_texts(by_second[key], "context")
    ]


VIDEOIC = Layout(
    name="videoic",
    splits=(
        ["train-all10.json", "train.json"],
        ["dev-all10.json", "dev.json", "valid.json"],
        ["test-all10.json", "test.json"],
    ),
    dictionary="dict.json",
    features="image.pkl",
    first_time=0,
    context=_context,
)
