"""This module defines the records that posts are read into, and the names of their fields."""

import html
import re
import reprlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kibitz.formats.comment import DAMAGE, MAX_COMMENT_LENGTH, clean_text
from kibitz.formats.fields import SYNONYMS, text_field
from kibitz.formats.odd_entries import OddEntries

POST_SYNONYMS = {
    "post": {"posts", "posttext", "postcontent", "query", "question", "prompt", "input", "src"}
    | {"tweet", "weibo", "帖子", "帖子内容", "贴子", "貼文", "微博", "微博内容", "微博正文", "博文"}
    | {"正文", "原文", "原帖", "问题", "問題", "selftext", "postbody"},
    "comment": {"commenttext", "commentcontent", "reply", "replytext", "response", "answer"}
    | {"output", "target", "tgt", "评论", "評論", "评论内容", "評論內容", "回复", "回覆", "回復"}
    | {"回复内容", "回答", "留言", "commentbody", "completion"},
    "comments": {"replies", "responses", "answers", "commentlist", "评论列表", "回复列表"},
    # Beside a post this is the comment, and beside comments it is the post.
    "text": {"content", "message", "body", "内容", "內容", "文本"},
    "title": {"posttitle", "submissiontitle", "videotitle", "instruction", "标题", "標題"},
    "description": {"desc", "简介"},  # this is the post's text where it has no other
    "turns": {"messages", "conversation", "conversations", "dialog", "dialogue"},
    "generated": set(),
    "images": {"image", "图片", "圖片"},
    "sentiment": SYNONYMS["sentiment"],
}
MAX_POST_LENGTH = 50_000  # Reddit allows 40,000 characters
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


def plain_field(fields: Mapping[str, object], name: str) -> str:
    """Return a text without a site's HTML. An emoticon's picture leaves its name."""

    def plain(found: re.Match[str]) -> str:
        return " " if found[5] else html.unescape("".join(found.groups("")))

    text, changes = _HTML.subn(plain, text_field(fields, name))
    return clean_text(text) if changes else text


def post_text(fields: Mapping[str, object], name: str) -> str:
    """Return the post's title and its body, which is the field `name`, as one text."""
    texts = (plain_field(fields, each) for each in ("title", name))
    title, body = ("" if _DELETED.fullmatch(text) else text for text in texts)
    return body if body.startswith(title) else f"{title} {body}".strip()


def image_paths(fields: Mapping[str, object], folder: Path) -> tuple[Path, ...]:
    value = fields.get("images")
    paths = []
    for name in value if isinstance(value, list) else [value]:
        if isinstance(name, str) and "://" in name:
            raise ValueError(
                f"the image {reprlib.repr(name)} is an address, and nothing is fetched; "
                "give a file's path, or remove the key"
            )
        if text_field({"images": name}, "images"):
            paths.append(folder / str(name).strip().replace("\\", "/"))  # as Windows writes them
    return tuple(paths)
