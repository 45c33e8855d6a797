"""Finding the files of a source folder, and dividing a corpus into splits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kibitz.errors import InputError

SPLITS = ("train", "valid", "test")
TRAIN, VALID, TEST = range(len(SPLITS))
UNSPLIT = -1
_SPELLINGS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST} | dict.fromkeys(
    ("valid", "validation", "val", "dev"), VALID
)
_HELD_OUT_SHARE = 0.05


@dataclass(frozen=True)
class SourceFile:
    path: Path
    name: Path  # below the source folder
    split: int


def visible_files(folder: Path) -> Iterator[Path]:
    """Every file below `folder`, in order, less what operating systems and archivers leave."""
    for path in sorted(folder.iterdir()):
        if not path.name.startswith((".", "__MACOSX")):
            yield from visible_files(path) if path.is_dir() else [path]


def find_sources(
    root: Path, readable: Callable[[Path], bool]
) -> tuple[list[SourceFile], list[Path]]:
    """The readable files of `root`, each with the split that its place names, and the others."""
    if not root.exists():
        raise InputError(root, "does not exist")
    sources, ignored = [], []
    for path in visible_files(root) if root.is_dir() else [root]:
        if readable(path):
            name = path.relative_to(root if root.is_dir() else root.parent)
            top = name.parts[0].split(".")[0].lower()
            split = _SPELLINGS.get(top, UNSPLIT) if root.is_dir() else UNSPLIT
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
    """The splits to hold out: both if the source named none, else a missing validation split."""
    if (given == UNSPLIT).all():
        return [VALID, TEST]
    return [] if (given == VALID).any() else [VALID]


def hold_out(given: np.ndarray, seed: int) -> np.ndarray | None:
    """Each group's split, with missing ones drawn from training; None if groups are too few."""
    missing = missing_splits(given)
    splits = np.where(given == UNSPLIT, TRAIN, given)
    pool = np.random.default_rng(seed).permutation(np.flatnonzero(splits == TRAIN))
    if len(pool) <= len(missing):
        return None
    size = max(1, round(len(pool) * _HELD_OUT_SHARE))
    for turn, split in enumerate(missing):
        splits[pool[turn * size : (turn + 1) * size]] = split
    return splits
