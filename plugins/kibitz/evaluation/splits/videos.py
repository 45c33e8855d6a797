"""This module reads splits whose cases are moments of videos."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, open_array
from kibitz.corpus.moments import Window
from kibitz.corpus.profile import Profile
from kibitz.corpus.records import Records
from kibitz.corpus.speech import StoredSpeech
from kibitz.evaluation.splits.base import MAX_TRUE, Case, Split
from kibitz.pipeline.reranker.features import SPEECH_REACH

_MIN_CONTEXT = 5  # comments that must come before a moment
DECOY_GAP = 30  # a decoy is more than this many seconds from its moment


class _VideoSplit(Split):
    unit = "moment"
    seconds: np.ndarray  # the second of each of `rows`

    def __init__(self, folder: Path, name: str, profile: Profile, history: int) -> None:
        super().__init__(folder, name, profile)
        self._history, self._frames = history, Ragged.open(folder, "frames")
        self._in_video = cache(lambda video: np.flatnonzero(self.groups == video))

    def decoy_rows(self, case: Case) -> np.ndarray:
        own = self._in_video(case.group)
        return self.rows[own[abs(self.seconds[own] - case.second) > DECOY_GAP]]

    def topic(self, case: Case) -> list[str]:
        return list(map(self.text, self.rows[self._in_video(case.group)]))


class TimelineSplit(_VideoSplit):
    """This reads whole videos. A moment is a second with a comment and enough earlier comments."""

    has_timeline = True

    def __init__(self, folder: Path, name: str, profile: Profile, history: int) -> None:
        super().__init__(folder, name, profile, history)
        self._times = Ragged.open(folder, "times")
        self._speech = StoredSpeech(folder) if profile.has_speech else None
        self.groups = np.searchsorted(self._times.offsets, self.rows, side="right") - 1
        self.seconds = self._times.values[self.rows].astype(np.int64)
        is_first = (np.diff(self.seconds, prepend=-1) != 0) | (
            np.diff(self.groups, prepend=-1) != 0
        )
        starts = np.flatnonzero(is_first)
        before = self.rows[starts] - self._times.offsets[self.groups[starts]]
        self._spans = np.stack([starts, [*starts[1:], len(is_first)]], 1)[before >= _MIN_CONTEXT]
        self.case_groups = self.groups[self._spans[:, 0]]

    def __len__(self) -> int:
        return len(self._spans)

    def later_rows(self, case: Case) -> np.ndarray:
        own = self._in_video(case.group)
        return self.rows[own[self.seconds[own] - case.second > DECOY_GAP]]

    def __getitem__(self, index: int) -> Case:
        start, end = self._spans[index]
        first, video, second = self.rows[start], int(self.groups[start]), int(self.seconds[start])
        earlier = range(max(first - self._history, self._times.offsets[video]), first)
        case = Case(
            group=video,
            texts=list(map(self.text, earlier)),
            references=self.different(self.rows[start:end], MAX_TRUE),
            sentiment=int(self._labels[first]),
            second=second,
            ages=(second - self._times.values[earlier].astype(np.int64)).tolist(),
            frames=self._frames[video][: second + 1],
        )
        if not self._speech:
            return case
        lines = range(*self._speech.latest(video, second, max(self._history, SPEECH_REACH)))
        texts = [self._speech.texts[row] for row in lines]
        return replace(case, speech=texts, speech_ages=self._speech.ages(lines, second).tolist())


class RecordSplit(_VideoSplit):
    """A RecordSplit reads a benchmark's records, which come with their own contexts."""

    def __init__(self, folder: Path, name: str, profile: Profile, history: int) -> None:
        super().__init__(folder, name, profile, history)
        self._records = Records(folder, name, Window(0, 0, 1, 1, 0), every_comment=False)
        owners = open_array(folder, "owners")[self.rows]
        self.groups, self.seconds = open_array(folder, "records")[owners].T
        self.case_groups = self._records.groups

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: int) -> Case:
        records, rows = self._records, self._records.comment_rows(index)
        video, second = int(records.groups[index]), int(records.seconds[index])
        context, listed = records.context_texts(index), records.candidates(index)
        self.tokens.update(zip(context, records.context_tokens(index), strict=True))
        self.tokens.update(zip(listed, records.candidate_tokens(index), strict=True))
        return Case(
            group=video,
            texts=context,
            references=self.different(rows, len(rows)),
            sentiment=int(self._labels[rows[0]]),
            second=second,
            ages=records.context_ages(index),
            frames=self._frames[video][: second + 1],
            listed=listed,
        )
