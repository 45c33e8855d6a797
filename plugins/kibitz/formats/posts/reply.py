"""The records that every format of posts reads into."""

from collections import Counter
from dataclasses import dataclass, field

from kibitz.formats.comment import MAX_COMMENT_LENGTH

MAX_POST_LENGTH = 50_000  # Reddit allows 40,000 characters


@dataclass(frozen=True, slots=True)
class Reply:
    """A comment on a post."""

    post: str
    text: str
    sentiment: int | str | None = None  # the label that the file carries: an index or a name
    line: int | None = field(default=None, compare=False, repr=False)


@dataclass
class PostFile:
    """A file's replies, and how many entries were left out for each reason."""

    replies: list[Reply] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, reply: Reply) -> None:
        """Keep a reply whose texts are already clean, or count why not."""
        if not reply.post:
            self.skipped["empty post"] += 1
        elif not reply.text:
            self.skipped["empty comment"] += 1
        elif len(reply.post) > MAX_POST_LENGTH:
            self.skipped["post too long"] += 1
        elif len(reply.text) > MAX_COMMENT_LENGTH:
            self.skipped["comment too long"] += 1
        else:
            self.replies.append(reply)
