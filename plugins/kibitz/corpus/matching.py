"""This module finds, by name, the video, subtitles and features of each commented video."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from kibitz import formats
from kibitz.corpus.splits import visible_files
from kibitz.errors import InputError
from kibitz.media.subtitles import is_subtitle_file

_LANGUAGE = re.compile(r"\.[a-z]{2,3}(?:[-_]\w{2,8}){0,2}", re.IGNORECASE)  # as in ep1.zh-Hans.srt


def match_files(
    names: Sequence[str], folder: Path, kind: str, suffixes: Sequence[str]
) -> dict[str, Path]:
    """Return each name's file of this `kind`, such as its video, if `folder` has one."""
    if not folder.is_dir():
        raise InputError(folder, f"is not a folder of {kind}s")
    files = (path for path in visible_files(folder) if path.suffix.lower() in suffixes)
    return _match(names, folder, [(p.with_suffix(""), p) for p in files], kind, suffixes[0])


def match_subtitles(names: Sequence[str], folder: Path, files: Iterable[Path]) -> dict[str, Path]:
    """Match by name. A file in a folder that mirrors one of comments serves only that folder."""
    stems = [(stem, path) for path in files for stem in _stems(path)]
    mirrored = {(folder / name).parent for name in names} - {folder}
    return _match(names, folder, stems, "subtitles", ".srt", mirrored)


def subtitle_files(folder: Path, source: Path) -> list[Path]:
    """Return the subtitle files in `folder`, which may overlap `source`, the comments' folder."""
    if not folder.is_dir():
        raise InputError(folder, "is not a folder of subtitle files")
    return [
        path
        for path in visible_files(folder)
        if is_subtitle_file(path, path.resolve().is_relative_to(source.resolve()))
    ]


def _stems(path: Path) -> list[Path]:
    stem = formats.strip_format_suffix(path)
    return [stem, stem.with_suffix("")] if _LANGUAGE.fullmatch(stem.suffix) else [stem]


def _match(
    names: Sequence[str],
    folder: Path,
    files: list[tuple[Path, Path]],
    kind: str,
    suffix: str,
    private: Collection[Path] = (),
) -> dict[str, Path]:
    """Find each name's file: at the same relative path in `folder`, or else by a unique name.

    `files` holds each file after its path without the suffix. A file in one of the `private`
    folders is not matched from another folder.
    """
    by_stem = defaultdict(list)
    for stem, path in files:
        by_stem[stem.name.lower()].append((stem, path))
    matches = defaultdict(list)
    for name in names:
        own_folder = (folder / name).parent
        same_name = [
            (stem, path)
            for stem, path in by_stem[Path(name).name.lower()]
            if stem.parent == own_folder or stem.parent not in private
        ]
        in_place = [path for stem, path in same_name if stem == folder / name]
        if len(found := in_place or [path for _, path in same_name]) > 1:
            raise InputError(found[0], f"and {found[1]} could both be the {kind} of {name!r}")
        if found:
            matches[found[0]].append((not in_place, name))
    if not matches:
        raise InputError(
            folder, f"has no {kind} named as a comment file is, such as {names[0]}{suffix}"
        )
    chosen = {}
    for path, matching_names in matches.items():
        (elsewhere, name), *others = sorted(matching_names)
        if elsewhere and others:
            raise InputError(path, f"could be the {kind} of {name!r} or of {others[0][1]!r}")
        chosen[name] = path
    return chosen
