"""This module stores the videos' frame features: encoded here, or brought by the user."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import Ragged, RaggedWriter
from kibitz.corpus.unreadable import UnreadableFiles
from kibitz.errors import InputError
from kibitz.media import FrameEncoder, read_features, video_features, video_seconds
from kibitz.progress import progress

_SLACK_SECONDS = 2  # tools round a video's length differently, and comments may come at its end
_STRAY_SHARE = 0.01  # of a video's comments; real files have a few far past the end


def store_encoded_frames(
    folder: Path,
    names: Sequence[str],
    videos: Mapping[str, Path],
    encoder: FrameEncoder | None,
    cache: Path | None,
    unreadable: UnreadableFiles,
) -> int:
    """Store each video's features, one row a second. Return their width, or 0 if none has any."""
    frames, width = RaggedWriter(folder, "frames", np.float16), 0
    for name in progress(names, "Encoding frames") if videos else names:
        features: np.ndarray = np.empty(0)
        if encoder and name in videos and videos[name] not in unreadable:
            with unreadable.noting(videos[name], "videos"):
                if unreadable.will_refuse:
                    video_seconds(videos[name])  # decoding alone shows whether it can be read
                else:
                    features, width = video_features(videos[name], encoder, cache), encoder.width
        frames.append(features, [len(features)])
    return width


def store_given_features(
    folder: Path,
    names: Sequence[str],
    files: Mapping[str, Path],
    videos: Mapping[str, Path],
    unreadable: UnreadableFiles,
) -> int:
    """Check and store the user's own `files`. Return their width, or 0 if none could be read."""
    frames, times = RaggedWriter(folder, "frames", np.float16), Ragged.open(folder, "times")
    first, width = None, 0
    for row, name in enumerate(progress(names, "Reading features")):
        seconds = None
        if name in videos and videos[name] not in unreadable:
            with unreadable.noting(videos[name], "videos"):
                seconds = video_seconds(videos[name])
        features: np.ndarray = np.empty(0)
        if path := files.get(name):
            with unreadable.noting(path, "feature files"):
                read = read_features(path)
                _check_length(path, len(read), seconds, times[row] if row < len(times) else ())
                if first and read.shape[1] != width:
                    problem = f"has {read.shape[1]:,} features a second, but {first} has {width:,}"
                    raise InputError(path, problem)
                features, first, width = read, first or path, read.shape[1]
        frames.append(features, [len(features)])
    return width


def _check_length(
    path: Path, rows: int, seconds: int | None, times: np.ndarray | Sequence[float]
) -> None:
    """Compare the rows with the video's length in `seconds`, or else with its comments' times."""
    problem = f"has {rows:,} rows, and needs one for each second"
    if seconds is not None:
        if abs(rows - seconds) > _SLACK_SECONDS:
            raise InputError(path, f"{problem}: its video lasts {seconds:,} s")
    elif (late := np.greater(times, rows + _SLACK_SECONDS).sum()) > _STRAY_SHARE * len(times):
        raise InputError(
            path, f"{problem}: {late:,} comments come later, up to {max(times):,.0f} s"
        )
