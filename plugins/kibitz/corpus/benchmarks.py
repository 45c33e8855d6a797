"""This module prepares the LiveBot and VideoIC benchmarks (`kibitz prepare livebot|videoic`)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from kibitz.corpus.arrays import ArrayWriter, RaggedWriter, TextWriter, open_array
from kibitz.corpus.moments import TASK
from kibitz.corpus.preparation import Preparation, Settings, preparing
from kibitz.corpus.summary import Summary
from kibitz.errors import InputError
from kibitz.formats.benchmarks.folder import find_json, find_splits, read_dictionary
from kibitz.formats.benchmarks.pickles import FeatureFile, VideoFrames
from kibitz.formats.benchmarks.record import Layout, Record, read_records
from kibitz.progress import progress
from kibitz.text.tokenizers import PRESPLIT

_CHUNK = 2000

Item = TypeVar("Item")


def prepare_benchmark(
    layout: Layout, source: Path, out: Path, settings: Settings | None = None
) -> Summary:
    """Write the prepared folder `out`, whole or not at all."""
    settings = replace(settings or Settings(), tokenizer=PRESPLIT)
    files = find_splits(source, layout.splits)
    dictionary, features = find_json(source, [layout.dictionary]), source / layout.features
    with preparing(out, settings, [source]) as preparation:
        folder, skipped = preparation.folder, preparation.skipped
        words = read_dictionary(dictionary, skipped) if dictionary else None
        frames = None
        if features.exists():  # open it first, so that a bad file fails before the long work
            frames = VideoFrames(FeatureFile(features))

        store = _RecordStore(preparation)
        for split, path in enumerate(progress(files, "Reading and labelling")):
            for records in chunks(read_records(path, layout, settings.classes, skipped)):
                store.add(records, split, path)
            if split not in store.splits[-1:]:
                raise InputError(path, "holds no record with a comment")
        comment_texts, others = store.finish()
        with_frames = _write_frames(folder, list(store.videos), frames)

        splits, owners = np.array(store.splits), open_array(folder, "owners")
        summary = preparation.finish(
            TASK,
            {"comments": splits[owners], "others": np.full(others, -1)},
            frame_dim=frames.file.width if frames else 0,
            dictionary=words,
            benchmark=layout.name,
        )

    summary.add_splits("records", splits)
    summary.facts["candidates"] = f"{store.with_candidates:,} records have their own"
    summary.add_files(files, {layout.dictionary: dictionary, layout.features: frames})
    summary.facts["frames"] = "none"
    if frames:
        summary.facts["frames"] = (
            f"{with_frames:,} of {len(store.videos):,} videos, {frames.file.width:,} features "
            f"each; {frames.filled:,} missing seconds repeat a neighbour"
        )
    moments = open_array(out, "records")
    summary.add_overlap("videos", moments[:, 0], splits)
    comment_keys = np.column_stack([moments[owners], comment_texts])
    summary.add_overlap("comments (same video, second and text)", comment_keys, splits[owners])
    return summary


def chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    stream = iter(items)
    return iter(lambda: list(islice(stream, _CHUNK)), [])


class _RecordStore:
    """This class stores records, with contexts and candidates as ids of distinct texts.

    A text can occur in a context before it occurs as a reference comment. So the `places` array,
    which maps each id to the row where its text is stored, is written only at the end.
    """

    def __init__(self, preparation: Preparation) -> None:
        self._preparation, folder = preparation, preparation.folder
        self.videos: dict[str, int] = defaultdict(count().__next__)
        self.splits: list[int] = []  # the split of each record
        self.with_candidates = 0
        self._text_ids: dict[str, int] = defaultdict(count().__next__)
        self._comment_text_ids: list[int] = []
        self._records = ArrayWriter(folder, "records", np.int64)  # [records, 2]: video and second
        self._owners = ArrayWriter(folder, "owners", np.int64)  # the record of each comment
        self._contexts = RaggedWriter(folder, "contexts", np.int32)
        self._distances = ArrayWriter(folder, "distances", np.int32)  # beside `contexts`, if known
        self._candidates = RaggedWriter(folder, "candidates", np.int32)

    def add(self, records: Sequence[Record], split: int, origin: Path) -> None:
        comments = [comment for record in records for comment in record.comments]
        self._preparation.add_comments(comments, origin)
        self._comment_text_ids += [self._text_ids[comment.text] for comment in comments]
        rows = len(self.splits) + np.arange(len(records))
        self._owners.append(np.repeat(rows, [len(record.comments) for record in records]))
        self._records.append([(self.videos[record.video], record.second) for record in records])
        self._append(self._contexts, [record.context for record in records])
        self._distances.append([each for record in records for each in record.distances])
        self._append(self._candidates, [record.candidates for record in records])
        self.splits += [split] * len(records)
        self.with_candidates += sum(bool(record.candidates) for record in records)

    def _append(self, writer: RaggedWriter, lists: list[list[str]]) -> None:
        ids = [self._text_ids[text] for texts in lists for text in texts]
        writer.append(ids, list(map(len, lists)))

    def finish(self) -> tuple[np.ndarray, int]:
        """Return each reference comment's text id, and the number of all other texts."""
        folder, ids = self._preparation.folder, np.array(self._comment_text_ids)
        places = np.full(len(self._text_ids), -1)
        places[ids] = np.arange(len(ids))
        others = [text for text, place in zip(self._text_ids, places, strict=True) if place < 0]
        places[places < 0] = len(ids) + np.arange(len(others))
        self._text_ids.clear()
        self._preparation.add_texts("others", others)
        ArrayWriter(folder, "places", np.int64).append(places)
        TextWriter(folder, "videos").append(list(self.videos))
        return ids, len(others)


def _write_frames(folder: Path, videos: list[str], frames: VideoFrames | None) -> int:
    """Copy each video's frame features, and return how many videos have any."""
    writer, with_frames = RaggedWriter(folder, "frames", np.float16), 0
    for video in progress(videos, "Copying frames") if frames else videos:
        features = frames.read(video) if frames else np.empty(0)
        writer.append(features, [len(features)])
        with_frames += bool(len(features))
    if frames and not with_frames:
        problem = f"has frames for none of the records' videos, such as {videos[0]!r}"
        raise InputError(frames.file.path, problem)
    return with_frames
