"""SubRip. It has no escapes, so an invisible word joiner breaks up what looks like markup."""

import re
from collections.abc import Iterable
from pathlib import Path

from kibitz.formats.comment import Comment, CommentFile, clean_text
from kibitz.formats.cues import read_cues, resolve_entities, timings
from kibitz.formats.textfile import read_text
from kibitz.formats.wrong_file_hints import wrong_kind

_GENERATED = '<font color="#00ffff" class="generated">'
_STYLING = re.compile(r"</?(?:[bius]|font(?:\s[^<>]*)?)>|\{\\[^{}]*\}", re.IGNORECASE)
_BREAK = re.compile(r"<br ?/?>|\\[Nh]")
_SPECIAL = "[<{\\\\]|&(?=\u2060*#?\\w+;)|-(?=\u2060*>)"
_TO_GUARD = re.compile(f"({_SPECIAL})")
_GUARDED = re.compile(f"({_SPECIAL})\u2060")


def read(path: Path) -> CommentFile:
    text, found = read_text(path), CommentFile()
    cues = read_cues(text, path)
    if not cues and text.strip():
        raise wrong_kind(path, text, "SRT")
    for cue in cues:
        lines = [line for block in cue.blocks for line in block]
        # The next cue's number, which a comment such as 2333 differs from by what follows it.
        if cue is not cues[-1] and cue.blocks[-1] and lines[-1].strip().isdecimal():
            lines.pop()
        source = " ".join(lines)
        plain = resolve_entities(_BREAK.sub(" ", _STYLING.sub("", source)))
        plain = clean_text(_GUARDED.sub(r"\1", plain))
        found.add(Comment(cue.time, plain, generated=_GENERATED in source, line=cue.line))
    return found


def render(comments: Iterable[Comment]) -> bytes:
    cues = []
    for number, (timing, comment) in enumerate(timings(comments, ","), 1):
        text = _TO_GUARD.sub("\\1\u2060", comment.text)
        if comment.generated:
            text = f"{_GENERATED}{text}</font>"
        cues.append(f"{number}\n{timing}\n{text}\n\n")
    return "".join(cues).encode()
