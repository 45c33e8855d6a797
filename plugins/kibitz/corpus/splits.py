"""This module finds the input files of a corpus, and divides it into train, valid and test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kibitz.errors import InputError

SPLITS = ("train", "valid", "test")
TRAIN, VALID, TEST = range(len(SPLITS))
UNSPLIT = -1
_SPLIT_OF_NAME = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST} | dict.fromkeys(
    ("valid", "validation", "val", "dev"), VALID
)
_HELD_OUT_SHARE = 0.05


@dataclass(frozen=True)
class SourceFile:
    """A SourceFile is one input file, with the split that its path names, or UNSPLIT."""

    path: Path
    name: Path  # the path relative to the source folder
    split: int


def visible_files(folder: Path) -> Iterator[Path]:
    """Yield every file below `folder` in order, except hidden ones and macOS archive metadata."""
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "__MACOSX")):
            yield from visible_files(path) if path.is_dir() else [path]


def find_sources(
    root: Path, readable: Callable[[Path], bool]
) -> tuple[list[SourceFile], list[Path]]:
    """Return the readable files of `root` with their splits, and the paths of all other files."""
    if not root.exists():
        raise InputError(root, "does not exist")
    sources, ignored = [], []
    for path in visible_files(root) if root.is_dir() else [root]:
        if readable(path):
            name = path.relative_to(root if root.is_dir() else root.parent)
            top = name.parts[0].split(".")[0].lower()
            split = _SPLIT_OF_NAME.get(top, UNSPLIT) if root.is_dir() else UNSPLIT
            sources.append(SourceFile(path, name, split))
        else:
            ignored.append(path)
    if not sources:
        raise InputError(root, "holds no file in a format that this command reads")
    if not any(source.split == TRAIN for source in sources):
        return [SourceFile(source.path, source.name, UNSPLIT) for source in sources], ignored
    for source in sources:
        if source.split == UNSPLIT:
            raise InputError(
                source.path, "belongs to no split; move it into train/, valid/ or test/"
            )
    return sources, ignored


def missing_splits(given: np.ndarray) -> list[int]:
    """Return the splits to hold out: both if the input named none, else valid if it is missing."""
    if (given == UNSPLIT).all():
        return [VALID, TEST]
    return [] if (given == VALID).any() else [VALID]


def hold_out(given: np.ndarray, seed: int) -> np.ndarray | None:
    """Return each group's split, drawing missing splits from train, or None if too few groups."""
    missing = missing_splits(given)
    splits = np.where(given == UNSPLIT, TRAIN, given)
    pool = np.random.default_rng(seed).permutation(np.flatnonzero(splits == TRAIN))
    if len(pool) <= len(missing):
        return None
    size = max(1, round(len(pool) * _HELD_OUT_SHARE))
    for turn, split in enumerate(missing):
        splits[pool[turn * size : (turn + 1) * size]] = split
    return splits
