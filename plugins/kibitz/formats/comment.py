"""This module defines a comment and a file of them, and keeps only what a viewer typed."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from kibitz.formats.odd_entries import IMPOSSIBLE_TIME, OddEntries
from kibitz.formats.times import is_possible_time

MAX_COMMENT_LENGTH = 1000  # Bilibili allows 100 characters, Twitch 500
# These are reasons to skip an entry, and keys of `CommentFile.skipped`.
DRAWING, NOT_VIEWERS = "drawing code", "not a viewer's text"
SCROLLS, EFFECT, PLACED = "scrolling comments", "effect", "placed"  # values of `Comment.motion`
ORIGIN_COLOURS = {"generated": ("cyan", "00ffff"), "retrieved": ("yellow", "ffff00")}
OWN = "from Kibitz, not from viewers"
DRAWING_MODES = ("7", "8", "9")  # Bilibili's positioned text, scripts, and BAS animations
DAMAGE = "\ufffd\u2060"  # `decode` puts this for bad bytes. A lone U+FFFD may be the file's own.

# This matches terminal colour codes, control characters except tabs and line breaks, surrogates,
# zero-width guards, the byte-order mark, and the two non-characters that XML forbids.
_NOT_TEXT = re.compile(
    r"\x1b\[[0-9;]{0,30}m"
    r"|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u034f\u200b\ud800-\udfff\ufeff\ufffe\uffff\U000e0000]"
)
# Emoji and some scripts need these beside other characters, but alone they show nothing.
_INVISIBLE = re.compile(r"[ \xad\u180e\u200c-\u200f\u202a-\u202e\u2060-\u2069\u2800\u3164\ufe0f]*")

# Older Bilibili files spell a line break `/n`. The first group is text: an address, `y/n` or `1/n`.
# `yes/no` and `pc/npc` are text too, so in `/nline` the letters must start a word without the n.
_LINE_BREAK = re.compile(
    r"(\w\.[a-z]{2,9}/[!-~]*|(?:\b(?:[a-zA-Z]\d?|\d\d?)|\w\))/n(?!/n))"
    r"|/n(?:(?![a-z])|(?=[bcdfhj-np-tw][a-z]{0,2}[aeiouy][a-z]))",
    re.ASCII,
)
# A positioned comment is a JSON list that starts with x, y and a range of opacity.
_POSITIONED_CODE = re.compile(r'\[\s*(?:"?-?[\d.]+"?,\s*){2}"[\d.]+-[\d.]+",')
_TWITCH_NOTICE = re.compile(
    r"""(?P<raid>\d+\ raiders?\ from\ )? (?P<name>An\ anonymous\ user|\w+)\ (?(raid)
        ha(?:ve|s)\ joined\ ?!
      | (?: subscribed\ (?:at\ Tier\ \d|with\ (?:Twitch\ )?Prime)(?:\ for\ \d+\ months[\w ]*)?\.
                (?:\ They.ve\ subscribed\ for\ \d+\ month[^!]*!)?
          | watched\ \d+\ consecutive\ streams\ [\w ]*sparked\ a\ watch\ streak!
          | converted\ from\ a\ \w+\ (?:\w+\ )?sub\ to\ a\ Tier\ \d\ sub!
          | (?: gifted\ (?:a|\d+\ months\ of)\ Tier\ \d\ (?:sub\ )?to\ \w+[.!]
              | is\ gifting\ \d+\ Tier\ \d\ Subs?\ to\ \w+.s\ community!
            ) (?:\ Th[^!]*\ in\ the\ channel!)?
          | is\ (?:paying\ forward|continuing)\ the\ Gift\ (?:Sub\ )?they\ got\ from\ [\w ]+[.!]
        ))(?:\ |$)""",
    re.VERBOSE,
)
_NOT_NAMES = {"i", "we", "he", "she", "you", "they", "who", "just", "finally", "someone"}
_NAME_PREFIX = re.compile(r"(?!\d+[:：])([\w-]{1,30})[:：](?!//)")
_LOGIN = re.compile(r"[a-z]\w*[\d_]\w*", re.ASCII)  # unlike a word, or a character's name


@dataclass(frozen=True, slots=True)
class Comment:
    """A Comment is a text that is shown `time` seconds into a video."""

    time: float
    text: str
    sentiment: int | str | None = None  # the label that the file carries: an index or a name
    generated: bool = False
    video: str | None = None  # for a file that holds several videos
    line: int | None = field(default=None, compare=False, repr=False)
    retrieved: bool = False  # whether a track took it from a model's training comments
    # Subtitle files give these two, which only the reading of speech needs.
    end: float | None = field(default=None, compare=False, repr=False)
    motion: str = field(default="", compare=False, repr=False)

    @property
    def origin(self) -> str:
        """Return "retrieved" or "generated" for a comment of Kibitz's, and "" for a viewer's."""
        return "retrieved" if self.retrieved else "generated" if self.generated else ""

    def with_origin(self, origin: str | None) -> "Comment":
        return replace(self, generated=origin in ORIGIN_COLOURS, retrieved=origin == "retrieved")


@dataclass
class CommentFile:
    """A CommentFile holds a file's comments, and counts the skipped entries by reason."""

    comments: list[Comment] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    odd: OddEntries = field(default_factory=OddEntries, compare=False, repr=False)
    warnings: set[str] = field(default_factory=set, compare=False, repr=False)
    # This is true if the file names its senders apart from the texts, or if Kibitz wrote it.
    has_final_texts: bool = field(default=False, compare=False, repr=False)
    lacks_unit: bool = field(default=False, compare=False, repr=False)  # of its plain numbers

    def add(self, comment: Comment, senders: Collection[str] | None = None) -> None:
        """Keep the viewer's words, or count the reason for skipping them. The text must be clean.

        With `senders`, the names of whoever sent it (perhaps none), a notice in it is dropped.
        """
        text = comment.text
        if senders is not None:
            text, self.has_final_texts = _without_notice(text, senders), True
        is_notice = text != comment.text
        if "/n" in text and not comment.generated:
            text = clean_text(_LINE_BREAK.sub(lambda found: found[1] or " ", text))
        if not text:
            self.skipped[NOT_VIEWERS if is_notice else "empty"] += 1
        elif DAMAGE in text:
            self.odd.add(ValueError("has bytes that are not UTF-8"), comment.line)
        elif _POSITIONED_CODE.match(text):
            self.skipped[DRAWING] += 1
        elif len(text) > MAX_COMMENT_LENGTH:
            self.skipped["too long"] += 1
        elif not is_possible_time(comment.time):
            self.skipped[IMPOSSIBLE_TIME] += 1
        else:
            self.comments.append(comment if text == comment.text else replace(comment, text=text))

    def drop_generated(self) -> None:
        """Leave out Kibitz's own comments, so that no model reads them or trains on them."""
        self.skipped.update(OWN for comment in self.comments if comment.generated)
        self.comments = [comment for comment in self.comments if not comment.generated]

    def drop_names_and_notices(self) -> None:
        """Drop each sender's `name:`, unless it may be part of the joke, and then the notices."""
        comments, self.comments = self.comments, []
        prefixes = [_NAME_PREFIX.match(comment.text) for comment in comments]
        names = [prefix[1] for prefix in prefixes if prefix]
        is_sure = len(names) >= 20 or all(map(_LOGIN.fullmatch, names))
        are_senders = is_sure and len(set(names)) >= 3 and len(names) >= 0.9 * len(comments)
        for comment, prefix in zip(comments, prefixes, strict=True):
            if prefix and are_senders:
                self.add(replace(comment, text=comment.text[prefix.end() :].lstrip()), [prefix[1]])
                self.warnings.add('removed the "name:" before the texts, taking it for the sender')
            elif _TWITCH_NOTICE.match(comment.text):
                self.add(comment, [])
            else:
                self.comments.append(comment)


def clean_text(text: str) -> str:
    """Drop control characters and turn each run of whitespace into one space."""
    text = " ".join(_NOT_TEXT.sub("", text).split())
    return "" if _INVISIBLE.fullmatch(text) else text


def _without_notice(text: str, senders: Collection[str]) -> str:
    """Drop Twitch's notice of a subscription, gift or raid, and keep the viewer's words after it.

    A notice names its own sender. Under another name, it is a viewer's quotation, and stays.
    """
    if not (notice := _TWITCH_NOTICE.match(text)):
        return text
    name = notice["name"].lower().replace("an anonymous user", "ananonymousgifter")
    is_own = name in map(str.lower, senders) if senders else name not in _NOT_NAMES
    return text[notice.end() :] if is_own else text
