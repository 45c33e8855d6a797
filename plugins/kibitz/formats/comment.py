"""This module defines the records that every format reads and writes, and cleans their text."""

import re
from collections import Counter
from dataclasses import dataclass, field

from kibitz.formats.times import is_possible_time

MAX_COMMENT_LENGTH = 1000  # Bilibili allows 100 characters, Twitch 500
# These are reasons to skip an entry, and keys of `CommentFile.skipped`.
CUT_OFF, DRAWING, IMPOSSIBLE_TIME = "cut off", "drawing code", "impossible time"

# This matches terminal colour codes, control characters except tabs and line breaks, surrogates,
# the byte-order mark, and the two non-characters that XML forbids. Joiners and variation selectors
# are kept, because emoji are built from them.
_NOT_TEXT = re.compile(
    r"\x1b\[[0-9;]{0,30}m|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufeff\ufffe\uffff]"
)


@dataclass(frozen=True, slots=True)
class Comment:
    """A Comment is a text that is shown `time` seconds into a video."""

    time: float
    text: str
    sentiment: int | str | None = None  # the label that the file carries: an index or a name
    generated: bool = False
    video: str | None = None  # for a file that holds several videos
    line: int | None = field(default=None, compare=False, repr=False)


@dataclass
class CommentFile:
    """A CommentFile holds a file's comments, and counts the skipped entries by reason."""

    comments: list[Comment] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, comment: Comment) -> None:
        """Keep the comment, or count the reason for skipping it. Its text must already be clean."""
        if not comment.text:
            self.skipped["empty"] += 1
        elif len(comment.text) > MAX_COMMENT_LENGTH:
            self.skipped["too long"] += 1
        elif not is_possible_time(comment.time):
            self.skipped[IMPOSSIBLE_TIME] += 1
        else:
            self.comments.append(comment)


def clean_text(text: str) -> str:
    """Drop control characters and turn each run of whitespace into one space."""
    return " ".join(_NOT_TEXT.sub("", text).split())
