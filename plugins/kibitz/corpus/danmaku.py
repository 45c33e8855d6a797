"""This module prepares time-synced comment files and their videos (`kibitz prepare danmaku`)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kibitz import formats
from kibitz.corpus.arrays import RaggedWriter, TextWriter
from kibitz.corpus.moments import TASK
from kibitz.corpus.preparation import Preparation, Settings, preparing
from kibitz.corpus.splits import (
    TRAIN,
    UNSPLIT,
    SourceFile,
    find_sources,
    hold_out,
    missing_splits,
    visible_files,
)
from kibitz.corpus.summary import Summary
from kibitz.errors import InputError
from kibitz.media import DEFAULT_ENCODER, VIDEO_SUFFIXES, load_encoder, video_features
from kibitz.progress import progress

_HELD_OUT_TAIL_SHARE = 0.1


def prepare_danmaku(
    source: Path,
    out: Path,
    settings: Settings | None = None,
    *,
    videos: Path | None = None,
    frame_encoder: str = DEFAULT_ENCODER,
    frame_cache: Path | None = None,
    time_column: str | None = None,
    text_column: str | None = None,
) -> Summary:
    """Write the prepared folder `out`, whole or not at all."""
    settings = settings or Settings()
    sources, ignored = find_sources(source, formats.is_comment_file)
    encoder = load_encoder(frame_encoder) if videos else None
    with preparing(out, settings, [source, videos or source]) as preparation:
        folder = preparation.folder
        preparation.skipped["files in other formats"] = sum(
            path.suffix.lower() not in VIDEO_SUFFIXES for path in ignored
        )
        names, given_splits, sizes = [], [], []
        times = RaggedWriter(folder, "times", np.float64)
        reader = _CommentReader(time_column, text_column)
        for name, origin, comments in _read_videos(sources, preparation, reader):
            preparation.add_comments(comments, origin.path)
            times.append([comment.time for comment in comments], [len(comments)])
            names.append(name)
            given_splits.append(origin.split)
            sizes.append(len(comments))
        TextWriter(folder, "videos").append(names)

        video_splits = hold_out(np.array(given_splits, int), settings.seed)
        if video_splits is None:
            splits = _hold_out_endings(np.array(given_splits, int), sizes, source)
        else:
            splits = np.repeat(video_splits, sizes)

        files = _match_videos(names, videos) if videos else {}
        frames, frame_dim = RaggedWriter(folder, "frames", np.float16), 0
        for name in progress(names, "Encoding frames") if files else names:
            if encoder and name in files:
                features = video_features(files[name], encoder, frame_cache)
                frames.append(features, [len(features)])
                frame_dim = features.shape[1]
            else:
                frames.append([], [0])

        summary = preparation.finish(
            TASK, {"comments": splits}, encoder.name if encoder else None, frame_dim
        )

    if others := reader.read_by_default_columns:
        summary.warnings.append(
            "files that lack a column you named, and were read by the usual names: "
            f"{len(others):,}, such as {others[0]}"
        )
    if video_splits is None:
        summary.facts["videos"] = f"{len(names)}, too few to split by video"
        summary.warnings.append("the held-out comments are the ends of the training videos")
    else:
        summary.add_splits("videos", video_splits)
    summary.facts["frames"] = (
        f"{len(files):,} of {len(names):,} videos, by {encoder.name}" if encoder else "none"
    )
    return summary


@dataclass
class _CommentReader:
    """This reader tries the given columns, then the default ones, as a folder may mix layouts."""

    time_column: str | None
    text_column: str | None
    read_by_default_columns: list[Path] = field(default_factory=list)

    def read(self, path: Path) -> formats.CommentFile:
        try:
            return formats.read_comments(path, self.time_column, self.text_column)
        except formats.MissingColumn as error:
            self.read_by_default_columns.append(path)
            try:
                return formats.read_comments(path)
            except formats.MissingColumn:
                raise error from None


def _read_videos(
    sources: list[SourceFile], preparation: Preparation, reader: _CommentReader
) -> Iterator[tuple[str, SourceFile, list[formats.Comment]]]:
    """Yield each video's name, file and comments. A file is one video unless rows name theirs."""
    seen: dict[str, Path] = {}
    for source in progress(sources, "Reading and labelling"):
        file = reader.read(source.path)
        preparation.skipped.update(file.skipped)
        preparation.skipped["files with no comments"] += not file.comments
        own_name = formats.strip_format_suffix(source.name).as_posix()
        by_video = defaultdict(list)
        for comment in file.comments:
            by_video[comment.video or own_name].append(comment)
        for name, comments in by_video.items():
            if seen.setdefault(name, source.path) != source.path:
                raise InputError(
                    source.path,
                    f"holds video {name!r}, as {seen[name]} does; keep one, or join them",
                )
            yield formats.clean_text(name), source, comments


def _hold_out_endings(given: np.ndarray, sizes: list[int], source: Path) -> np.ndarray:
    """Return each comment's split, holding out the last comments of each training video."""
    missing = missing_splits(given)
    splits = np.repeat(np.where(given == UNSPLIT, TRAIN, given), sizes)
    for end, size in zip(np.cumsum(sizes), sizes, strict=True):
        if splits[end - 1] == TRAIN:
            tail = np.repeat(missing, int(size * _HELD_OUT_TAIL_SHARE))
            splits[end - len(tail) : end] = tail
    if not all((splits == split).any() for split in (TRAIN, *missing)):
        raise InputError(source, "has too few comments to train on and to hold some out")
    return splits


def _match_videos(names: list[str], folder: Path) -> dict[str, Path]:
    """Find each video's file: at the same relative path in `folder`, or else by a unique name."""
    if not folder.is_dir():
        raise InputError(folder, "is not a folder of videos")
    by_stem = defaultdict(list)
    for path in visible_files(folder):
        if path.suffix.lower() in VIDEO_SUFFIXES:
            by_stem[path.stem.lower()].append(path)
    matches = defaultdict(list)
    for name in names:
        same_name = by_stem[Path(name).name.lower()]
        in_place = [path for path in same_name if path.with_suffix("") == folder / name]
        if len(found := in_place or same_name) > 1:
            raise InputError(found[0], f"and {found[1]} could both be the video of {name!r}")
        if found:
            matches[found[0]].append((not in_place, name))
    if not matches:
        raise InputError(folder, f"has no video named as a comment file is, such as {names[0]}.mp4")
    files = {}
    for path, matching_names in matches.items():
        (elsewhere, name), *others = sorted(matching_names)
        if elsewhere and others:
            raise InputError(path, f"could be the video of {name!r} or of {others[0][1]!r}")
        files[name] = path
    return files
