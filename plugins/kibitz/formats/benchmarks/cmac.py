"""This module reads CMAC (Yang et al., 2019): each record has an article, images and a comment."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.errors import InputError
from kibitz.formats.benchmarks.json_stream import read_objects
from kibitz.formats.benchmarks.pickles import FeatureFile
from kibitz.formats.benchmarks.record import require_keys
from kibitz.formats.fields import text_field
from kibitz.formats.posts import Reply

SPLIT_FILES = (["train.json"], ["valid.json", "dev.json"], ["test.json"])
DICTIONARY = "dict_50000.json"


def image_file(records: Path) -> Path:
    return records.with_name(records.name.split(".")[0] + ".img")


def read_news(
    path: Path, images: FeatureFile | None, skipped: Counter[str] | None = None
) -> Iterator[tuple[Reply, np.ndarray]]:
    """Yield each record, whose words are separated by spaces, and its [images, features] array."""
    replies = read_objects(path, _parse, Counter() if skipped is None else skipped)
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


def _parse(row: Mapping[str, Any], line: int | None) -> Reply:
    require_keys(row, "src", "tgt")
    return Reply(text_field(row, "src"), text_field(row, "tgt"), line=line)
