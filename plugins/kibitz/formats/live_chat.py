"""This module reads Twitch chat saved as text, and YouTube chat as yt-dlp saves it."""

import io
import re
from pathlib import Path
from typing import Any

from kibitz.errors import InputError
from kibitz.formats.comment import NOT_VIEWERS, Comment, CommentFile, clean_text
from kibitz.formats.fields import text_field
from kibitz.formats.rows import lookup
from kibitz.formats.textfile import read_text
from kibitz.formats.times import parse_seconds, parse_time

TEXT_LINE = re.compile(r"\[(?P<time>\d+:[\d:.]+)\] (?P<sender>[^\s:]+):(?P<text>.*)")
# A log has a heading, or starts at an hour of two digits. TwitchDownloader starts at [0:00:05].
_CLOCK_LOG = re.compile(r"\s*(?:\W*(?:Start logging|Log opened|Session Start)|\[(?!00)\d\d:\d\d:)")
YOUTUBE_REPLAY = "replayChatItemAction"
_YOUTUBE_TIME = "videoOffsetTimeMsec"
# The other items are notices from YouTube, stickers, and the ticker's copies of paid messages.
_YOUTUBE_VIEWER_ITEMS = [
    f"{action}.liveChat{kind}Renderer"
    for action in ("addChatItemAction.item", "replaceChatItemAction.replacementItem")
    for kind in ("TextMessage", "PaidMessage", "MembershipItem")
]


def read_twitch_text(path: Path) -> CommentFile:
    text, result = read_text(path), CommentFile()
    if _CLOCK_LOG.match(text):
        problem = "seems to give times of day, as a chat client's log does, and not of a video"
        raise InputError(path, f"{problem}; download the video's chat as JSON")
    for line, source in enumerate(io.StringIO(text, newline=None), 1):
        with result.odd.skipping(line):
            if parts := TEXT_LINE.match(source := clean_text(source)):
                comment = Comment(parse_time(parts["time"]), parts["text"].strip(), line=line)
                result.add(comment, [parts["sender"]])
            elif source:
                raise ValueError(
                    f"{source[:60]!r} is not chat like [0:01:23] name: text; in "
                    "TwitchDownloader, choose relative timestamps or JSON"
                )
    return result


def collect_youtube(document: dict[str, Any], result: CommentFile) -> None:
    """Add the viewers' messages from one line of the file, which is one `replayChatItemAction`."""
    actions = lookup(document, f"{YOUTUBE_REPLAY}.actions")
    if not isinstance(actions, list):
        raise ValueError(f'{YOUTUBE_REPLAY} has no list of "actions"')
    # While a stream is still live, yt-dlp puts the time beside the action.
    offset = document.get(_YOUTUBE_TIME, document[YOUTUBE_REPLAY].get(_YOUTUBE_TIME))
    for action in actions:
        item = next(filter(None, (lookup(action, path) for path in _YOUTUBE_VIEWER_ITEMS)), None)
        simple = lookup(item, "message.simpleText")
        if not isinstance(
            runs := [{"text": simple}] if simple else lookup(item, "message.runs"), list
        ):
            result.skipped[NOT_VIEWERS] += 1
        elif str(lookup(item, "timestampText.simpleText")).startswith(("-", "−")):
            result.skipped["before the stream"] += 1  # its offset is 0
        else:
            text = clean_text("".join(map(_run_text, runs)))
            result.add(Comment(parse_seconds(offset, "ms"), text))


def _run_text(run: Any) -> str:
    """Return the text of a run, which is YouTube's word for a piece of text or one emoji."""
    emoji = None if lookup(run, "emoji.isCustomEmoji") else lookup(run, "emoji.emojiId")
    text = lookup(run, "text") or emoji or lookup(run, "emoji.shortcuts.0")
    return text if isinstance(text, str) else text_field({"text": text}, "text")  # spaces matter
