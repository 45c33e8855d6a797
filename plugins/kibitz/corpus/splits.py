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
_HELD_OUT_SHARE = 0.05  # of the comments, for each missing split
_LARGEST_OVERSHOOT = 3  # a group that fills up a split may be this many times its share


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
    root: Path,
    readable: Callable[[Path], bool],
    describes_corpus: Callable[[Path], bool] = lambda path: False,
) -> tuple[list[SourceFile], list[Path]]:
    """Return the readable files of `root` with their splits, and the paths of all other files.

    A file beside the splits is an error, unless it only `describes_corpus`.
    """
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
    unsplit = [source.path for source in sources if source.split == UNSPLIT]
    for path in unsplit:
        if not describes_corpus(path):
            raise InputError(path, "belongs to no split; move it into train/, valid/ or test/")
    return [source for source in sources if source.split != UNSPLIT], ignored + unsplit


def missing_splits(given: np.ndarray) -> list[int]:
    """Return the splits to hold out: both if the input named none, else valid if it is missing."""
    if (given == UNSPLIT).all():
        return [VALID, TEST]
    return [] if (given == VALID).any() else [VALID]


def hold_out(given: np.ndarray, sizes: np.ndarray, seed: int) -> np.ndarray | None:
    """Return each group's split, or None if there are too few groups to hold some out.

    A group is a video or a post, and `sizes` counts its comments. Each missing split draws whole
    groups from train until it has its share of the comments. The largest group is never drawn.
    """
    missing = missing_splits(given)
    splits = np.where(given == UNSPLIT, TRAIN, given)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(splits == TRAIN))
    if len(shuffled) <= len(missing):
        return None
    share = sizes[shuffled].sum() * _HELD_OUT_SHARE
    pool = np.delete(shuffled, np.argsort(sizes[shuffled], kind="stable")[-1])
    for turn, split in enumerate(missing):
        pool = pool[splits[pool] == TRAIN]
        # Each later split needs a group too, so the smallest are left for them.
        smallest_last = np.argsort(-sizes[pool], kind="stable")
        left = smallest_last[len(pool) - len(missing[turn + 1 :]) :]
        splits[_draw(np.delete(pool, left), sizes, share)] = split
    return splits


def _draw(groups: np.ndarray, sizes: np.ndarray, share: float) -> list[int]:
    """Take groups in order while they fit into `share` comments, and always at least one."""
    drawn, passed_over, total = [], [], 0
    for group in groups.tolist():
        if total + sizes[group] <= share:
            drawn.append(group)
            total += sizes[group]
        else:
            passed_over.append(group)
    if passed_over and total < share / 2:  # a few stray comments make no split
        smallest = min(passed_over, key=sizes.__getitem__)
        if not drawn or sizes[smallest] <= share * _LARGEST_OVERSHOOT:
            drawn.append(smallest)
    return drawn
