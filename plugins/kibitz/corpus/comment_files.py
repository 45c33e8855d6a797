"""This module reads a folder of timed comment files, and hands them on one video at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kibitz import formats
from kibitz.corpus.matching import match_files
from kibitz.corpus.preparation import Preparation
from kibitz.corpus.splits import SourceFile
from kibitz.corpus.unreadable import UnreadableFiles
from kibitz.errors import InputError
from kibitz.media.frames import VIDEO_SUFFIXES, video_seconds
from kibitz.progress import progress


def lacks_comment_columns(path: Path) -> bool:
    """Tell whether a file is a table of something else, such as a list of the episodes."""
    try:
        formats.read_comments(path)
    except InputError as error:
        return isinstance(error, formats.MissingColumn)
    return False


def video_name(source: SourceFile) -> str:
    """Return the name of a file's video, for the rows that name none."""
    return formats.strip_format_suffix(source.name).as_posix()


@dataclass
class CommentReader:
    """This reader tries the given columns, then the default ones, as a folder may mix layouts."""

    time_column: str | None
    text_column: str | None
    time_unit: str | None
    videos: Path | None = None  # their lengths show whether plain numbers are milliseconds
    read_by_default_columns: list[Path] = field(default_factory=list)

    def read_videos(
        self, sources: Sequence[SourceFile], preparation: Preparation, unreadable: UnreadableFiles
    ) -> Iterator[tuple[str, SourceFile, list[formats.Comment]]]:
        """Yield each video's name, file and comments. Rows may name their own videos."""
        seen: dict[str, Path] = {}
        for source in progress(sources, "Reading and labelling"):
            with unreadable.noting(source.path, "comment files"):
                file = self._read(source)
                file.drop_generated()
                file.comments = preparation.without_wrong_labels(file.comments, source.path)
            if source.path in unreadable:
                continue
            preparation.skipped.update(file.skipped)
            preparation.skipped["files with no comments"] += not file.comments
            own_name, by_video = video_name(source), defaultdict(list)
            for comment in file.comments:
                by_video[comment.video or own_name].append(comment)
            for name, comments in by_video.items():
                if seen.setdefault(name, source.path) != source.path:
                    raise InputError(
                        source.path,
                        f"holds video {name!r}, as {seen[name]} does; keep one, or join them. If "
                        "one holds subtitles, give its folder as --subtitles",
                    )
                yield formats.clean_text(name), source, comments

    def _read(self, source: SourceFile) -> formats.CommentFile:
        path, length = source.path, partial(self._video_seconds, video_name(source))
        read = partial(formats.read_comments, path, time_unit=self.time_unit, video_seconds=length)
        try:
            return read(self.time_column, self.text_column)
        except formats.MissingColumn as error:
            try:
                file = read()
            except formats.MissingColumn:
                raise error from None
            self.read_by_default_columns.append(path)
            return file

    def _video_seconds(self, own_name: str, named: str | None) -> int | None:
        name = formats.clean_text(named or own_name)
        if self.videos:
            with suppress(InputError):  # a missing or damaged video is reported with the frames
                files = match_files([name], self.videos, "video", VIDEO_SUFFIXES)
                return video_seconds(files[name])
        return None
