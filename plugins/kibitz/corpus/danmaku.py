"""This module prepares time-synced comment files and their videos (`kibitz prepare danmaku`)."""

from pathlib import Path

import numpy as np

from kibitz import formats
from kibitz.corpus.arrays import Ragged, RaggedWriter, TextWriter
from kibitz.corpus.comment_files import CommentReader, lacks_comment_columns, video_name
from kibitz.corpus.copies import copied_videos, copy_warnings, group_together
from kibitz.corpus.frames import store_encoded_frames, store_given_features
from kibitz.corpus.matching import match_files, match_subtitles, subtitle_files
from kibitz.corpus.moments import TASK
from kibitz.corpus.preparation import Preparation, Settings, preparing
from kibitz.corpus.speech import SPEECH, SPEECH_TIMES
from kibitz.corpus.splits import TRAIN, UNSPLIT, find_sources, hold_out, missing_splits
from kibitz.corpus.summary import Summary, late_comment_warnings
from kibitz.corpus.unreadable import UnreadableFiles
from kibitz.errors import InputError, KibitzError
from kibitz.media.frames import VIDEO_SUFFIXES
from kibitz.media.speech import Line, NoSpeech, read_subtitles, video_speech
from kibitz.progress import progress

_HELD_OUT_TAIL_SHARE = 0.1
_TOO_FEW = "has too few comments to train on and to hold some out"


def prepare_danmaku(
    source: Path,
    out: Path,
    settings: Settings | None = None,
    *,
    videos: Path | None = None,
    frame_encoder: str | None = None,
    features: Path | None = None,
    frame_cache: Path | None = None,
    time_column: str | None = None,
    text_column: str | None = None,
    time_unit: str | None = None,
    subtitles: Path | None = None,
    speech: str | None = None,
    skip_unreadable: bool = False,
) -> Summary:
    """Write the prepared folder `out`, whole or not at all.

    A video's speech comes from its file in `subtitles`, or else from its own subtitle stream, or
    else from the recognizer that `speech` names. `features` takes the place of the videos' frames.
    """
    settings = settings or Settings()
    if speech and not videos:
        raise KibitzError("--speech listens to videos, so it needs --videos DIR")
    if features and frame_encoder:
        raise KibitzError("--features are used as they are, so leave out --frame-encoder")
    subtitle_paths = subtitle_files(subtitles, source) if subtitles else []
    not_comments = set(map(Path.resolve, subtitle_paths))
    sources, ignored = find_sources(
        source,
        lambda path: formats.is_comment_file(path) and path.resolve() not in not_comments,
        describes_corpus=lacks_comment_columns,
    )
    reader = CommentReader(time_column, text_column, time_unit, videos)
    unreadable = UnreadableFiles(source, skip_unreadable)
    warnings: list[str] = []
    inputs = [path for path in (source, videos, subtitles, features) if path]
    with preparing(out, settings, inputs) as preparation:
        encoder = preparation.load_encoder(frame_encoder) if videos and not features else None
        folder, skipped = preparation.folder, preparation.skipped
        media = (*VIDEO_SUFFIXES, ".npy") if features else VIDEO_SUFFIXES
        skipped["files in other formats"] = sum(
            path.suffix.lower() not in media and path.resolve() not in not_comments
            for path in ignored
        )
        with unreadable.named_on_failure():
            names, given_splits, sizes = [], [], []
            times = RaggedWriter(folder, "times", np.float64)
            for name, origin, comments in reader.read_videos(sources, preparation, unreadable):
                if not unreadable.will_refuse:
                    preparation.add_comments(comments, origin.path)
                times.append([comment.time for comment in comments], [len(comments)])
                names.append(name)
                given_splits.append(origin.split)
                sizes.append(len(comments))
            TextWriter(folder, "videos").append(names)

            # An unreadable comment file's video and subtitles are checked in the same run.
            unread = [video_name(each) for each in sources if each.path in unreadable]
            every_name = list(dict.fromkeys(names + unread))
            if unreadable.will_refuse:
                names = every_name
            if not names:
                raise InputError(source, _TOO_FEW)
            files = match_files(every_name, videos, "video", VIDEO_SUFFIXES) if videos else {}
            subtitled = match_subtitles(every_name, subtitles, subtitle_paths) if subtitles else {}
            skipped["unmatched subtitle files"] = len(subtitle_paths) - len(subtitled)
            lines = _store_speech(
                preparation, names, subtitled, files, speech, unreadable, warnings
            )
            if features:
                own = match_files(every_name, features, "feature file", [".npy"])
                width = store_given_features(folder, names, own, files, unreadable)
                if lacking := [name for name in names if name not in own]:
                    warnings.append(
                        f"videos with no features: {len(lacking):,}, such as {lacking[0]}"
                    )
            else:
                width = store_encoded_frames(folder, names, files, encoder, frame_cache, unreadable)
        unreadable.refuse()
        skipped.update(unreadable.counts())

        given, copies = np.array(given_splits, int), copied_videos(folder)
        groups, of_groups = group_together(copies, given)
        held_out = hold_out(of_groups, np.bincount(groups, sizes), settings.seed)
        if held_out is None:
            with unreadable.named_on_failure():
                splits = _hold_out_endings(of_groups[groups], sizes, source)
        else:
            splits = np.repeat(held_out[groups], sizes)
        video_splits = splits[np.cumsum(sizes) - sizes]  # that of each video's first comment
        warnings += copy_warnings("videos", copies, names, given, video_splits)
        text_splits = {"comments": splits}
        if any(lines):
            text_splits[SPEECH] = np.repeat(video_splits, lines)
        summary = preparation.finish(TASK, text_splits, width)
        seconds = Ragged.open(folder, "frames").lengths()
        stored = Ragged.open(folder, "times")
        if any(lines):
            said = Ragged.open(folder, SPEECH_TIMES)
            warnings += [
                f"the subtitles of {names[row]!r} begin after its video's end"
                for row in np.flatnonzero(lines).tolist()
                if said[row][0] >= seconds[row] > 0
            ]
        warnings += late_comment_warnings(
            {names[row]: (stored[row], seconds[row]) for row in np.flatnonzero(seconds)}
        )

    unreadable.warn(summary)
    summary.check_training_share(splits)
    summary.warnings += warnings
    if others := reader.read_by_default_columns:
        summary.warnings.append(
            "files that lack a column you named, and were read by the usual names: "
            f"{len(others):,}, such as {others[0]}"
        )
    if held_out is None:
        summary.facts["videos"] = f"{len(names)}, too few to split by video"
        summary.warnings.append("the held-out comments are the ends of the training videos")
    else:
        summary.add_splits("videos", video_splits)
    seen = f"{np.count_nonzero(seconds):,} of {len(names):,} videos, "
    summary.facts["frames"] = seen + preparation.describe_features(width) if width else "none"
    heard = f"{sum(lines):,} lines, in {np.count_nonzero(lines):,} of {len(names):,} videos"
    summary.facts["speech"] = heard if any(lines) else "none"
    return summary


def _hold_out_endings(given: np.ndarray, sizes: list[int], source: Path) -> np.ndarray:
    """Return each comment's split, holding out the last comments of each training video."""
    missing = missing_splits(given)
    splits = np.repeat(np.where(given == UNSPLIT, TRAIN, given), sizes)
    for end, size in zip(np.cumsum(sizes), sizes, strict=True):
        if splits[end - 1] == TRAIN:
            tail = np.repeat(missing, int(size * _HELD_OUT_TAIL_SHARE))
            splits[end - len(tail) : end] = tail
    if not all((splits == split).any() for split in (TRAIN, *missing)):
        raise InputError(source, _TOO_FEW)
    return splits


def _store_speech(
    preparation: Preparation,
    names: list[str],
    subtitles: dict[str, Path],
    videos: dict[str, Path],
    recognizer: str | None,
    unreadable: UnreadableFiles,
    warnings: list[str],
) -> list[int]:
    """Store what is said in each video, if anything is in any. Return each one's count of lines."""
    times, silent = [], []
    for name in progress(names, "Finding speech") if subtitles or videos else ():
        lines: list[Line] = []
        if subtitle_file := subtitles.get(name):
            with unreadable.noting(subtitle_file, "subtitle files"):
                lines = read_subtitles(subtitle_file)
        has_subtitles = subtitle_file is not None and subtitle_file not in unreadable
        if name in videos and not has_subtitles:
            with unreadable.noting(videos[name], "videos"):
                try:  # Listening is slow, and of no use to a run that is going to fail.
                    lines = video_speech(
                        videos[name], None if unreadable.will_refuse else recognizer
                    )
                except NoSpeech as error:
                    silent.append(error)
        if lines:
            preparation.add_texts(SPEECH, [line.text for line in lines])
        times.append([line.time for line in lines])
    sizes = list(map(len, times))
    if any(sizes):
        stored = RaggedWriter(preparation.folder, SPEECH_TIMES, np.float64)
        stored.append(np.concatenate(times), sizes)
    if silent and (recognizer or any(sizes)):
        warnings.append(f"videos with no speech: {len(silent):,}, such as {silent[0]}")
    return sizes
