"""This module finds timed comments in JSON: a site's export, or rows with a time and a text."""

import reprlib
from pathlib import Path
from typing import Any

from kibitz.formats.comment import NOT_VIEWERS, Comment, CommentFile, clean_text
from kibitz.formats.fields import as_text, lookup
from kibitz.formats.jsonl import documents, parse_lines
from kibitz.formats.odd_entries import MISSING_FIELD, OddEntry
from kibitz.formats.rows import LAYOUTS, Choice, add_row, is_row
from kibitz.formats.textfile import read_text
from kibitz.formats.times import parse_seconds

_STATUS_PATHS = ("code", "errorCode", "error", "errors", "status", "meta.status")
_TWITCH_TIME = "comments.0.content_offset_seconds"
_SUCCESS = ("0", "200", "ok", "success")
_NICONICO_RECORDS = (["ping"], ["thread"], ["leaf"], ["global_num_res"])  # between the comments
_MAX_PLACE_LENGTH = 200  # this bounds the depth of lists inside lists
_YOUTUBE_REPLAY, _YOUTUBE_TIME = "replayChatItemAction", "videoOffsetTimeMsec"
# The other items are notices from YouTube, stickers, and the ticker's copies of paid messages.
_YOUTUBE_VIEWER_ITEMS = [
    f"{action}.liveChat{kind}Renderer"
    for action in ("addChatItemAction.item", "replaceChatItemAction.replacementItem")
    for kind in ("TextMessage", "PaidMessage", "MembershipItem")
]


def read(path: Path, choice: Choice, as_lines: bool = False) -> CommentFile:
    text, result = read_text(path), CommentFile()

    def add(value: Any, line: int | None, choice: Choice, at: str = "", parent: Any = None) -> None:
        """Add every row in a value. `at` is its place in the document, for messages."""
        with result.odd.skipping(line, at):
            if not isinstance(value, dict | list) or len(at) >= _MAX_PLACE_LENGTH:
                raise OddEntry(MISSING_FIELD, f"is {reprlib.repr(value)}, not an object")
            if isinstance(value, list):
                for index, entry in enumerate(value):
                    add(entry, line, choice, f"{at}[{index}]", parent)
            elif _YOUTUBE_REPLAY in value:
                _add_youtube_chat(value, result)
            elif is_row(value, choice):
                add_row(value, choice, line, result, parent)
            elif listed := _listed_rows(value) or (not at and _nested_rows(value, choice)):
                if listed[0] == "data.threads" or lookup(value, _TWITCH_TIME) is not None:
                    choice = Choice(unit=choice.unit)  # these two exports have no columns to name
                add(listed[1], line, choice, f"{at}.{listed[0]}".lstrip("."), value)
            elif line is None and not at and value.keys() & {"meta", *_STATUS_PATHS}:
                shown = reprlib.repr(value)
                raise ValueError(f"holds no comments, perhaps a server's error: {shown}")
            # YouTube's captions define their windows in events that have only a `tStartMs`.
            elif "tStartMs" not in value and list(value) not in _NICONICO_RECORDS:
                add_row(value, choice, line, result, parent)

    odd = result.odd
    for line, value in parse_lines(text, odd) if as_lines else documents(text, path, odd):
        add(value, line, choice)
    return result


def _listed_rows(document: dict[str, Any]) -> tuple[str, Any] | None:
    """Return the path of the document's rows, and the rows. Their own keys pick their layout."""
    if isinstance(document.get("chat"), dict):  # niconico's older JSON wraps each row
        return "chat", document["chat"]
    for layout in LAYOUTS:
        if layout.rows and isinstance(rows := lookup(document, layout.rows), list):
            states = filter(None, (lookup(document, path) for path in _STATUS_PATHS))
            if not rows and any(str(state).lower() not in _SUCCESS for state in states):
                return None
            if layout.has_lists and "columns" not in document:  # pandas writes "data" too
                keys = layout.marks
                rows = [dict(zip(keys, r, strict=False)) if type(r) is list else r for r in rows]
            return layout.rows, rows
    is_empty_chat = "streamer" in document and document.get("comments", "") is None
    return ("comments", []) if is_empty_chat else None


def _nested_rows(document: dict, choice: Choice, depth: int = 3) -> tuple[str, Any] | None:
    """Return the path of the first list of rows that have a time and a text, and that list."""
    for key, value in document.items():
        if isinstance(first := lookup(value, "0"), dict) and is_row(first, choice):
            return key, value
        if depth and isinstance(value, dict) and (found := _nested_rows(value, choice, depth - 1)):
            return f"{key}.{found[0]}", found[1]
    return None


def _add_youtube_chat(document: dict[str, Any], result: CommentFile) -> None:
    """Add the viewers' messages from one line of the file, which is one `replayChatItemAction`."""
    actions = lookup(document, f"{_YOUTUBE_REPLAY}.actions")
    if not isinstance(actions, list):
        raise ValueError(f'{_YOUTUBE_REPLAY} has no list of "actions"')
    # While a stream is still live, yt-dlp puts the time beside the action.
    offset = document.get(_YOUTUBE_TIME, document[_YOUTUBE_REPLAY].get(_YOUTUBE_TIME))
    for action in actions:
        item = next(filter(None, (lookup(action, path) for path in _YOUTUBE_VIEWER_ITEMS)), None)
        simple = lookup(item, "message.simpleText")
        runs = [{"text": simple}] if simple else lookup(item, "message.runs")
        if not isinstance(runs, list):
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
    return text if isinstance(text, str) else as_text(text)  # spaces matter
