"""This module finds videos and posts that are copies of each other, to keep them in one split.

Each item is described by sets of keys, such as its comments. A copy need not be exact: a later
download has more comments, and a cut has other times.
"""

from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kibitz.corpus.arrays import Ragged, Texts, open_array
from kibitz.corpus.splits import SPLITS, VALID

_SHARED_PART = 0.5  # of the smaller item's keys
_MIN_SHARED_COMMENTS = 10  # half as many are enough if neither item has any other
_MIN_SHARED_FRAMES = 30  # different ones, since many videos share a still cover or a short opening
# A key that more items have is a stock phrase. It is easier to repeat a text than also its time.
_MAX_VIDEOS_WITH_KEY, _MAX_POSTS_WITH_KEY = 50, 3


def copied_videos(folder: Path) -> np.ndarray:
    """Return [pairs, 2]: the videos that share most of their comments, or of their frames."""
    texts = np.fromiter(map(hash, Texts(folder, "comments")), np.int64)
    times, frames = Ragged.open(folder, "times"), Ragged.open(folder, "frames")
    timed, runs, pictures = [], [], []
    for video in range(len(times)):
        comments, seconds = Ragged(texts, times.offsets)[video], times[video].astype(np.int64)
        if len(np.unique(comments)) < _MIN_SHARED_COMMENTS // 2:  # any video may get such spam
            comments, seconds = comments[:0], seconds[:0]
        timed.append(comments + seconds)
        # Runs of three comments stay the same when all times are shifted.
        runs.append(comments[:-2] + 3 * comments[1:-1] + 5 * comments[2:])
        pictures.append(np.array([hash(row.tobytes()) for row in frames[video]], np.int64))
    return np.concatenate(
        [
            _similar_pairs(timed, _MIN_SHARED_COMMENTS, _MAX_VIDEOS_WITH_KEY),
            _similar_pairs(runs, _MIN_SHARED_COMMENTS, _MAX_VIDEOS_WITH_KEY),
            _similar_pairs(pictures, _MIN_SHARED_FRAMES, _MAX_VIDEOS_WITH_KEY),
        ]
    )


def copied_posts(folder: Path) -> np.ndarray:
    """Return [pairs, 2]: the posts that share most of their comments, whatever their own texts."""
    texts = np.fromiter(map(hash, Texts(folder, "comments")), np.int64)
    owners = open_array(folder, "owners")
    threads = np.split(texts[owners.argsort(kind="stable")], np.bincount(owners).cumsum()[:-1])
    return _similar_pairs(threads, _MIN_SHARED_COMMENTS, _MAX_POSTS_WITH_KEY)


def _similar_pairs(keys: Iterable[np.ndarray], min_shared: int, max_items: int) -> np.ndarray:
    sets = [np.unique(each) for each in keys]
    sizes = np.array([len(each) for each in sets])
    _, columns, counts = np.unique(np.concatenate(sets), return_inverse=True, return_counts=True)
    rows, is_rare = np.repeat(np.arange(len(sets)), sizes), counts[columns] <= max_items
    has_key = sparse.csr_array(
        (np.ones(is_rare.sum(), np.int32), (rows[is_rare], columns[is_rare])),
        shape=(len(sets), len(counts)),
    )
    shared = sparse.triu(has_key @ has_key.T, 1, "coo")
    pairs = np.column_stack([shared.row, shared.col])
    smaller, larger = np.sort(sizes[pairs]).T
    needed = np.maximum(np.clip(larger, min_shared // 2, min_shared), _SHARED_PART * smaller)
    return pairs[shared.data >= needed]


def equal_pairs(keys: Iterable[Hashable]) -> np.ndarray:
    """Return [items, 2], which pairs each item with the first that has its key."""
    first: dict[Hashable, int] = {}
    return np.array([(first.setdefault(key, at), at) for at, key in enumerate(keys)]).reshape(-1, 2)


def group_together(
    copies: np.ndarray, given: np.ndarray, *more_pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's group, and each group's split: the earliest that any of its items has.

    A user who gives a validation split, and nothing but copies, wants to see a model learn its
    data by heart. Those splits are kept.
    """
    if VALID in given and len(np.unique(copies[np.ptp(given[copies], 1) > 0])) == len(given):
        copies = copies[:0]
    pairs = np.concatenate([copies, *more_pairs])
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(given),) * 2)
    count, groups = connected_components(links, directed=False)
    splits = np.full(count, len(SPLITS))
    np.minimum.at(splits, groups, given)
    return groups, splits


def copy_warnings(
    kind: str, pairs: np.ndarray, names: Sequence[str], given: np.ndarray, now: np.ndarray
) -> list[str]:
    """Return a warning if there are copies. `given` and `now` are each item's splits."""
    if not len(pairs):
        return []
    one, other = pairs[np.argmax(given[pairs[:, 0]] != given[pairs[:, 1]])]
    found = (
        f"{kind} that are copies of each other: {len(np.unique(pairs)):,}, such as {names[one]} "
        f"and {names[other]}. "
    )
    if now[one] != now[other]:
        return [f"{found}As all are, your splits are kept, and their figures will be too good"]
    moved = (np.isin(np.arange(len(given)), pairs) & (given > now)).sum()
    result = f", so {moved:,} left the split that you gave" if moved else ""
    return [f"{found}Copies are kept in one split{result}; these two are in {SPLITS[now[one]]}"]
