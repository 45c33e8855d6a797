"""CMAC (Yang et al., 2019): news articles with their images, and a comment a record."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.errors import InputError
from kibitz.formats.benchmarks.pickles import FeatureFile
from kibitz.formats.benchmarks.record import require
from kibitz.formats.benchmarks.stream import read_objects
from kibitz.formats.fields import text_field
from kibitz.formats.posts import Reply

SPLIT_FILES = (["train.json"], ["valid.json", "dev.json"], ["test.json"])
DICTIONARY = "dict_50000.json"


def image_file(records: Path) -> Path:
    return records.with_name(records.name.split(".")[0] + ".img")


def read_news(path: Path, images: FeatureFile | None) -> Iterator[tuple[Reply, np.ndarray]]:
    """Each record, with a space between its words, and its [images, features]."""
    replies = read_objects(path, _parse)
    if images is None:
        yield from ((reply, np.empty((0, 0), np.float16)) for reply in replies)
        return
    listed = images.content
    if not isinstance(listed, list | tuple):
        raise InputError(images.path, "must hold a list, with an array of images for each record")
    number = 0
    for number, reply in enumerate(replies, 1):
        if number <= len(listed):
            yield reply, images.vectors(listed[number - 1], f"entry {number:,}")
    if number != len(listed):
        problem = f"has {len(listed):,} entries for the {number:,} records of {path.name}"
        raise InputError(images.path, problem)


def _parse(row: Mapping[str, Any], line: int) -> Reply:
    require(row, "src", "tgt")
    return Reply(text_field(row, "src"), text_field(row, "tgt"), line=line)
