"""WebVTT."""

import html
import re
from collections.abc import Iterable
from pathlib import Path

from kibitz.formats.comment import Comment, CommentFile, clean_text
from kibitz.formats.cues import Cue, read_cues, resolve_entities, timings
from kibitz.formats.textfile import read_text
from kibitz.formats.wrong_file_hints import wrong_kind

_GENERATED = "<c.generated.cyan>"
_STYLING = re.compile(
    r"<rt>[^<]*</rt>|</?(?:[cibuv]|lang|ruby|rt|font)(?:[.\s][^<>]*)?>|<\d+:[\d:.]+>"
)
_NO_CUE = re.compile(r"\s*(?:NOTE|STYLE|REGION|WEBVTT)\b")
# Players that convert cues to ASS would obey these.
_REFERENCES = str.maketrans({"{": "&#123;", "\\": "&#92;"})


def read(path: Path) -> CommentFile:
    text, found = read_text(path), CommentFile()
    cues = read_cues(text, path)
    if not cues and not text.lstrip().startswith("WEBVTT"):
        raise wrong_kind(path, text, "WebVTT")
    for cue in cues:
        source = " ".join(_text_lines(cue, is_last=cue is cues[-1]))
        plain = clean_text(resolve_entities(_STYLING.sub("", source)))
        found.add(Comment(cue.time, plain, generated="<c.generated" in source, line=cue.line))
    return found


def render(comments: Iterable[Comment]) -> bytes:
    blocks = ["WEBVTT"]
    for timing, comment in timings(comments, "."):
        text = html.escape(comment.text, quote=False).translate(_REFERENCES)
        blocks.append(
            f"{timing}\n{_GENERATED}{text}</c>" if comment.generated else f"{timing}\n{text}"
        )
    return "".join(f"{block}\n\n" for block in blocks).encode()


def _text_lines(cue: Cue, *, is_last: bool) -> list[str]:
    """Less the notes, and the next cue's name, which stands right above its timing."""
    lines, *later = cue.blocks
    later = later if is_last else later[:-1]
    return lines + [line for b in later if b and not _NO_CUE.match(b[0]) for line in b]
