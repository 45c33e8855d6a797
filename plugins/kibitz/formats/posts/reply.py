"""The records that every format of posts reads into."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from kibitz.formats.comment import MAX_COMMENT_LENGTH

MAX_POST_LENGTH = 50_000  # Reddit allows 40,000 characters


@dataclass(frozen=True, slots=True)
class Reply:
    """A comment on a post."""

    post: str
    text: str
    sentiment: int | str | None = None  # the label that the file carries: an index or a name
    line: int | None = field(default=None, compare=False, repr=False)
    images: tuple[Path, ...] = ()  # of the post

    def fault(self) -> str | None:
        """Why a reply whose texts are already clean is left out, if it is."""
        if not self.post:
            return "empty post"
        if not self.text:
            return "empty comment"
        if len(self.post) > MAX_POST_LENGTH:
            return "post too long"
        return "comment too long" if len(self.text) > MAX_COMMENT_LENGTH else None


@dataclass
class PostFile:
    """A file's replies, and how many entries were left out for each reason."""

    replies: list[Reply] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, reply: Reply) -> None:
        """Keep a reply whose texts are already clean, or count why not."""
        if fault := reply.fault():
            self.skipped[fault] += 1
        else:
            self.replies.append(reply)
