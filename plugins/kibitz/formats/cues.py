"""What SRT and WebVTT share: cues of a timing line and the text below it."""

import html
import io
import re
import reprlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kibitz.errors import InputError
from kibitz.formats.comment import Comment
from kibitz.formats.times import clock, parse_time

_SECONDS_SHOWN = 4
_TIMING = re.compile(r"(-?\d[\d:.,]{2,30})\s*(?:-->\s*-?\d+:\d|->\s*\d+:\d\d:\d\d[.,]\d)")
_BROKEN_TIMING = re.compile(r"\S*\d:\d\d:\S* *-->|\S* *--> *\d+:\d\d[:.]")
_ENTITY = re.compile(r"&#?\w{1,30};")


class Cue(NamedTuple):
    line: int
    time: float
    blocks: list[list[str]]  # the runs of lines up to the next timing line


def read_cues(text: str, path: Path) -> list[Cue]:
    cues: list[Cue] = []
    for line, source in enumerate(io.StringIO(text, newline=None), 1):
        if source.startswith("\ufeff") and cues:  # a joined file starts here
            cues[-1].blocks.append([])
        source = source.rstrip("\n").strip("\ufeff\x1a\x00")
        if timing := _TIMING.match(source.strip()):
            try:
                cues.append(Cue(line, parse_time(timing[1]), [[]]))
            except ValueError as error:
                raise InputError(path, str(error), line) from error
        elif _BROKEN_TIMING.match(source.strip()[:80]):
            problem = f"{reprlib.repr(source)} is not a timing like 00:01:23,500 --> 00:01:27,500"
            raise InputError(path, problem, line)
        elif cues and source.strip():
            cues[-1].blocks[-1].append(source)
        elif cues and (cues[-1].blocks[-1] or len(cues[-1].blocks) == 1):
            cues[-1].blocks.append([])
    return cues


def resolve_entities(text: str) -> str:
    """`html.unescape` alone would also turn `a&copy` into `a©`."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def timings(comments: Iterable[Comment], decimal_mark: str) -> Iterator[tuple[str, Comment]]:
    """Each comment with its timing line, in order of time as players require."""
    for comment in sorted(comments, key=lambda comment: comment.time):
        start, end = (clock(comment.time + shown, 3).zfill(12) for shown in (0, _SECONDS_SHOWN))
        yield f"{start} --> {end}".replace(".", decimal_mark), comment
