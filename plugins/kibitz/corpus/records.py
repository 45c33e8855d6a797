"""This module builds examples from benchmark records, which list their context and candidates."""

from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, Texts, open_array
from kibitz.corpus.examples import Example, split_rows
from kibitz.corpus.moments import Window
from kibitz.corpus.tokens import as_target, open_tokens
from kibitz.text import Vocabulary


def holds_records(folder: Path) -> bool:
    """Return whether a prepared folder must be read by `Records` instead of `Moments`."""
    return (folder / "records.npy").exists()


class Records:
    """This dataset has an example for each reference comment of a split, or each record's first.

    A context lists its comments from the farthest in time to the nearest, before or after the
    moment, so the window keeps the nearest. `ages` are those distances, where the file has them.
    Use the tokens given here and do not encode the texts again: a tokenizer may split them
    differently from the file.
    """

    def __init__(
        self,
        folder: Path,
        split: str,
        window: Window,
        every_comment: bool = True,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self._window = window
        self._pool = _TextPool(folder, vocabulary)
        self._contexts = Ragged.open(folder, "contexts")
        distances = open_array(folder, "distances")
        self._distances = Ragged(distances, self._contexts.offsets) if len(distances) else None
        self._candidates = Ragged.open(folder, "candidates")
        self._frames = Ragged.open(folder, "frames")
        self._labels = open_array(folder, "labels")
        self._owners = open_array(folder, "owners")

        self._rows = split_rows(folder, split)
        self.records: np.ndarray = self._owners[self._rows]
        if not every_comment:
            self.records, firsts = np.unique(self.records, return_index=True)
            self._rows = self._rows[firsts]
        self.groups, self.seconds = open_array(folder, "records")[self.records].T

        lengths = np.minimum(self._pool.lengths(), window.comment_tokens) + 1
        self.comment_sizes = lengths[self._rows]
        ends = self._contexts.offsets[self.records + 1]
        kept = np.minimum(ends - self._contexts.offsets[self.records], window.comments)
        sizes = np.zeros(len(self), np.int64)
        for back in range(1, kept.max() + 1):  # all at once would take gigabytes on VideoIC
            text_ids = self._contexts.values[ends[kept >= back] - back]
            sizes[kept >= back] += lengths[self._pool.places[text_ids]]
        self.context_sizes = np.clip(sizes, 1, window.context_tokens)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Example:
        row, video, second = self._rows[index], int(self.groups[index]), int(self.seconds[index])
        nearest = self._places(self._contexts, index)[::-1][: self._window.comments][::-1]
        context, ages = list(map(self._pool.tokens, nearest)), None
        if self._distances is not None:
            distances = self._distances[self.records[index]]
            ages = self._window.ages(context, distances[len(distances) - len(context) :])
        return Example(
            context=self._window.context(context),
            ages=ages,
            frames=self._window.clip(self._frames[video], second),
            second=second,
            group=video,
            comment=as_target(self._pool.tokens(row), self._window.comment_tokens),
            sentiment=int(self._labels[row]),
        )

    def comment_rows(self, index: int) -> range:
        """Return the rows of all the record's reference comments, in `comments.*` and `labels`."""
        record = self.records[index]
        return range(*np.searchsorted(self._owners, [record, record + 1]))

    def context_texts(self, index: int) -> list[str]:
        """Return all comments of the context, including those outside the window."""
        return list(map(self._pool.text, self._places(self._contexts, index)))

    def context_tokens(self, index: int) -> list[np.ndarray]:
        """Return the token ids of each of `context_texts`, uncut and without EOS."""
        return list(map(self._pool.tokens, self._places(self._contexts, index)))

    def context_ages(self, index: int) -> list[int] | None:
        """Return the age of each of `context_texts`, or None if the file has no ages."""
        return None if self._distances is None else self._distances[self.records[index]].tolist()

    def candidates(self, index: int) -> list[str]:
        """Return the file's ranking candidates, if it has any. At least one is a reference."""
        return list(map(self._pool.text, self._places(self._candidates, index)))

    def candidate_tokens(self, index: int) -> list[np.ndarray]:
        """Return the token ids of each of `candidates`, uncut and without EOS."""
        return list(map(self._pool.tokens, self._places(self._candidates, index)))

    def _places(self, lists: Ragged, index: int) -> np.ndarray:
        return self._pool.places[lists[self.records[index]]]


class _TextPool:
    """This class numbers all texts by place: first the reference comments, then the `others`."""

    def __init__(self, folder: Path, vocabulary: Vocabulary | None) -> None:
        self.places = open_array(folder, "places")  # the place of each text id
        self._texts = [Texts(folder, name) for name in ("comments", "others")]
        self._tokens = [open_tokens(folder, name, vocabulary) for name in ("comments", "others")]
        self._comments = len(self._texts[0])

    def lengths(self) -> np.ndarray:
        return np.concatenate([part.lengths() for part in self._tokens])

    def text(self, place: int) -> str:
        comments, others = self._texts
        return comments[place] if place < self._comments else others[place - self._comments]

    def tokens(self, place: int) -> np.ndarray:
        comments, others = self._tokens
        return comments[place] if place < self._comments else others[place - self._comments]
