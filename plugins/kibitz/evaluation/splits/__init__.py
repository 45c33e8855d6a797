"""This package reads a split of any data folder as plain-text cases, which suit any model."""

from pathlib import Path

from kibitz.corpus import threads
from kibitz.corpus.profile import Profile, read_meta
from kibitz.corpus.records import holds_records
from kibitz.evaluation.splits.base import RECENT, Case, Split
from kibitz.evaluation.splits.posts import BinarizedSplit, PostSplit
from kibitz.evaluation.splits.videos import RecordSplit, TimelineSplit

__all__ = ["RECENT", "Case", "Split", "open_split"]


def open_split(folder: Path, name: str, reach: int = 0) -> Split:
    """Open the split `name`. A moment's context holds at least its last `reach` comments."""
    if not read_meta(folder):
        return BinarizedSplit(folder, name)
    profile = Profile.read(folder)
    if profile.task == threads.TASK:
        return PostSplit(folder, name, profile)
    kind = RecordSplit if holds_records(folder) else TimelineSplit
    return kind(folder, name, profile, max(reach, RECENT))
