"""This module reads a post and its comments from one row, or the turns of one dialogue."""

import html
import re
import reprlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from kibitz.formats.comment import DAMAGE, MAX_COMMENT_LENGTH, OWN, clean_text
from kibitz.formats.fields import Fields, as_sentiment, as_text, lookup
from kibitz.formats.odd_entries import OddEntries

MAX_POST_LENGTH = 50_000  # Reddit allows 40,000 characters

_ANSWERING_ROLES = {"assistant", "gpt", "model", "bot"}
_SILENT_ROLES = {"system", "developer", "tool"}
_DELETED = re.compile(
    r"(?i)\[ ?(?:deleted|removed)(?: by [\w ]+)? ?\]|[该此]?(?:评论|微博)已被?删除"
)
# Sites' APIs send such markup. Other text in angle brackets may be a user's own.
_HTML = re.compile(
    r"""<img\s[^<>]*?\balt=(?:"([^"<>]*)"|'([^'<>]*)'|([^\s<>]*))[^<>]*>|(&#?\w{1,30};)"""
    r"|(<br ?/?>|</?p>)|<(?:a|img|span)\s[^<>=]+=[^<>]*>|</(?:a|span)>"
)


@dataclass(frozen=True, slots=True)
class Reply:
    """A Reply is one comment together with the post that it answers."""

    post: str
    text: str
    sentiment: int | str | None = None  # the label that the file carries: an index or a name
    line: int | None = field(default=None, compare=False, repr=False)
    images: tuple[Path, ...] = ()  # the post's image files

    def fault(self) -> str | None:
        """Return the reason for skipping this reply, or None. Its texts must already be clean."""
        if not self.post and not self.images:
            return "empty post"
        if _DELETED.fullmatch(self.text):
            return "deleted comment"
        if not self.text:
            return "empty comment"
        if DAMAGE in self.post or DAMAGE in self.text:
            return "not UTF-8"
        if len(self.post) > MAX_POST_LENGTH:
            return "post too long"
        return "comment too long" if len(self.text) > MAX_COMMENT_LENGTH else None


@dataclass
class PostFile:
    """A PostFile holds a file's replies, and counts the skipped entries by reason."""

    replies: list[Reply] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    odd: OddEntries = field(default_factory=OddEntries, compare=False, repr=False)

    def add(self, reply: Reply) -> None:
        """Keep the reply, or count the reason for skipping it. Its texts must already be clean."""
        if fault := reply.fault():
            self.skipped[fault] += 1
        else:
            self.replies.append(reply)

    def add_row(self, fields: Fields, line: int | None, folder: Path) -> None:
        """Add a row, or raise ValueError. Its images' paths start at `folder`."""
        has_comments = "comment" in fields or "comments" in fields
        if isinstance(fields.get("turns"), list) and not has_comments:
            for post, text in _answers(fields["turns"]):
                self.add(Reply(post, text, None, line))
            return
        post = _post(fields, ("post", "text", "description", "title") if has_comments else ["post"])
        entries, images = _comments(fields), _image_paths(fields.get("images"), folder)
        if not entries:
            self.skipped["post with no comments"] += 1
        for entry in entries:
            marks = (lookup(entry, "generated"), fields.get("generated"))
            # `kibitz reply --json` lists words, and calls a retrieved reply not generated.
            is_retrieved = marks[0] is False and "words" in fields
            if is_retrieved or "true" in (str(mark).strip().lower() for mark in marks):
                self.skipped[OWN] += 1
                continue
            with self.odd.skipping(line):
                own = Fields(entry if isinstance(entry, dict) else {"comment": entry}, "posts")
                text = _plain_text(own, own.first_key("text", "comment"))
                self.add(Reply(post, text, as_sentiment(own.get("sentiment")), line, images))


def _post(fields: Fields, keys: Sequence[str]) -> str:
    """Return the post's title and its body, which is under the first of `keys`, as one text."""
    if fields.get("images") and fields.keys().isdisjoint(keys):
        return ""
    texts = (_plain_text(fields, key) for key in ("title", fields.first_key(*keys)))
    title, body = ("" if _DELETED.fullmatch(text) else text for text in texts)
    return body if body.startswith(title) else f"{title} {body}".strip()


def _comments(fields: Fields) -> list[Any]:
    if fields.get("comments") and fields.get("comment"):
        raise ValueError('has both "comments" and "comment"; keep one')
    # A table exported as JSON has every key in every row, with null in the gaps.
    key = "comment" if fields.get("comment") else fields.first_key("comments", "comment", "text")
    if isinstance(value := fields[key], list):  # Chinese keys have no plural, so any may be a list
        return value
    if key != "comments":
        return [{"comment": value, "sentiment": fields.get("sentiment")}]
    if isinstance(value, dict) or as_text(value, key):
        advice = 'write [...], or "comment" for one'
        raise ValueError(f'"comments" is {reprlib.repr(value)}, not a list; {advice}')
    return []


def _answers(turns: list[Any]) -> list[tuple[str, str]]:
    """Pair each turn with the one before it. Of a chat with an assistant, take only its answers."""
    said = []
    for turn in turns:
        fields = Fields(turn if isinstance(turn, dict) else {"content": turn}, "turns")
        if fields.keys() & {"post", "comment", "comments", "messages"}:
            raise ValueError("is an array of posts; give each a line, or name the file .json")
        text = fields[fields.first_key("content")]
        if isinstance(text, list):  # the parts of a message, of which pictures have no text
            text = " ".join(str(lookup(part, "text") or "") for part in text)
        if (role := str(fields.get("role")).lower()) not in _SILENT_ROLES:
            said.append((role in _ANSWERING_ROLES, as_text(text, "content")))
    if len(said) < 2:
        raise ValueError("has fewer than two turns")
    has_assistant = any(answers for answers, _ in said)
    return [(a[1], b[1]) for a, b in pairwise(said) if not has_assistant or b[0] > a[0]]


def _plain_text(fields: Fields, key: str) -> str:
    """Return a field's text without a site's HTML. An emoticon's picture leaves its name."""
    source = as_text(fields.get(key), key)
    text = _HTML.sub(lambda tag: " " if tag[5] else html.unescape("".join(tag.groups(""))), source)
    return source if text == source else clean_text(text)


def _image_paths(value: object, folder: Path) -> tuple[Path, ...]:
    listed = value if isinstance(value, list) else [value]
    names = [str(name).strip() for name in listed if as_text(name, "images")]
    if address := next((name for name in names if "://" in name), None):
        problem = f"the image {reprlib.repr(address)} is an address, and nothing is fetched"
        raise ValueError(f"{problem}; give a file's path, or remove the key")
    return tuple(folder / name.replace("\\", "/") for name in names)  # as Windows writes them
