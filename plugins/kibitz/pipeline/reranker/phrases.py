"""This module counts short phrases and whole comments in a corpus, for the reranker.

Only hashes are kept, and only of what several videos have, so the counts hold no viewer's text.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from zlib import crc32

import numpy as np

from kibitz.metrics import tokenize

WORD, PAIR, TRIPLE = range(3)
_EDGE = 1  # stands before a text's first word, and for its end
_MIN_COUNT = 3
_HASHES_AT_ONCE = 4_000_000  # hashes that wait before they are merged, which bounds memory


@dataclass(frozen=True)
class Phrases:
    """This record has, for each word and for the end of each text, the phrases that end there."""

    hashes: np.ndarray  # [words + texts, 3], of the word, its pair and its triple
    owners: np.ndarray  # [words + texts], the text of each
    lengths: np.ndarray  # [texts], counting the end

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Phrases":
        words = list(map(_word_hashes, texts))
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        hashes = np.fromiter(chain.from_iterable(words), np.uint32, lengths.sum())
        previous = np.roll(hashes, 1)  # every text ends in the edge, which the next one follows
        before = np.where(previous == _EDGE, previous, np.roll(previous, 1))
        pairs = _joined(previous, hashes)
        triples = _joined(_joined(before, previous), hashes)
        return cls(
            np.stack([hashes, pairs, triples], 1), np.repeat(range(len(words)), lengths), lengths
        )

    @property
    def is_word(self) -> np.ndarray:
        return self.hashes[:, WORD] != _EDGE

    @property
    def starts(self) -> np.ndarray:
        return self.lengths.cumsum() - self.lengths


@dataclass(frozen=True)
class PhraseCounts:
    """This table tells how often a phrase or a comment occurs, and in how many videos or posts."""

    keys: np.ndarray  # sorted hashes, the first of which is 0 and stands for the unseen
    counts: np.ndarray
    videos: np.ndarray

    @classmethod
    def of(cls, videos: Iterable[Sequence[str]]) -> "PhraseCounts":
        """Count the comments of each video or post."""
        parts = [cls(*np.zeros((3, 1), np.uint32))]
        for texts in videos:
            hashes = np.append(Phrases.of(texts).hashes, comment_hashes(texts))
            keys, counts = np.unique(hashes, return_counts=True)
            parts.append(cls(keys, counts, np.ones_like(keys)))
            if len(parts) % 64 == 0 and sum(len(p.keys) for p in parts[1:]) > _HASHES_AT_ONCE:
                parts = [cls._merged(parts)]
        whole = cls._merged(parts)
        kept = (whole.keys == 0) | ((whole.counts >= _MIN_COUNT) & (whole.videos > 1))
        return cls(whole.keys[kept], whole.counts[kept], whole.videos[kept])

    @classmethod
    def _merged(cls, parts: Sequence["PhraseCounts"]) -> "PhraseCounts":
        keys, rows = np.unique(np.concatenate([part.keys for part in parts]), return_inverse=True)
        counts = np.bincount(rows, np.concatenate([part.counts for part in parts]))
        videos = np.bincount(rows, np.concatenate([part.videos for part in parts]))
        return cls(keys, counts.astype(np.uint32), videos.astype(np.uint32))

    def look_up(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the count and the number of videos of each hash, which are 0 for a rare one."""
        rows = self.keys.searchsorted(hashes) % len(self.keys)
        rows[self.keys[rows] != hashes] = 0
        return self.counts[rows].astype(np.float32), self.videos[rows].astype(np.float32)

    @property
    def comments(self) -> float:
        """Return the number of comments that were counted, each of which has one end."""
        return float(self.look_up(np.array([_EDGE], np.uint32))[0][0]) + 1


def comment_hashes(texts: Sequence[str]) -> np.ndarray:
    return np.array([crc32(f"\n{text}".encode()) for text in texts], np.uint32)


@lru_cache(4096)  # a moment's history is nearly that of the moment before
def _word_hashes(text: str) -> tuple[int, ...]:
    return (*(crc32(word.encode()) for word in tokenize(text)), _EDGE)


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    mixed = first * np.uint32(0x9E3779B1)
    return (mixed ^ (mixed >> np.uint32(15))) * np.uint32(0x85EBCA6B) + second
