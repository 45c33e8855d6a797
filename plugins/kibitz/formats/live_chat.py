"""This module reads Twitch chat as TwitchDownloader saves it, and YouTube chat as yt-dlp does."""

from kibitz.formats.comment import Comment, CommentFile, clean_text
from kibitz.formats.json_node import JsonNode

_TWITCH_TIME = "content_offset_seconds"
_YOUTUBE_REPLAY = "replayChatItemAction"
_YOUTUBE_TIME = "videoOffsetTimeMsec"
# The other items are notices from YouTube, stickers, and the ticker's copies of paid messages.
_YOUTUBE_VIEWER_ITEMS = (
    "liveChatTextMessageRenderer",
    "liveChatPaidMessageRenderer",
    "liveChatMembershipItemRenderer",
)


def is_twitch(document: JsonNode) -> bool:
    entries = document.get("comments")
    if isinstance(entries, list) and (not entries or JsonNode(entries[0]).has(_TWITCH_TIME)):
        return True
    return document.has("comments") and document.has("streamer")


def collect_twitch(document: JsonNode, result: CommentFile) -> None:
    for entry in document["comments"]:
        result.add(Comment(entry[_TWITCH_TIME].number(), entry["message"]["body"].text()))


recognises, collect = is_twitch, collect_twitch  # their names in `kibitz.formats.twitch`


def is_youtube(document: JsonNode) -> bool:
    return document.has(_YOUTUBE_REPLAY)


def collect_youtube(document: JsonNode, result: CommentFile) -> None:
    """Add the viewers' messages from one line of the file, which is one `replayChatItemAction`."""
    replay = document[_YOUTUBE_REPLAY]
    # While a stream is still live, yt-dlp puts the time beside the action.
    timed = document if document.has(_YOUTUBE_TIME) else replay
    for action in replay["actions"]:
        if message := _youtube_message(action):
            text = clean_text("".join(map(_run_text, message["runs"])))
            result.add(Comment(timed[_YOUTUBE_TIME].number() / 1000, text))
        else:
            result.skipped["not a viewer's text"] += 1


def _youtube_message(action: JsonNode) -> JsonNode | None:
    for key, inner in (("addChatItemAction", "item"), ("replaceChatItemAction", "replacementItem")):
        if action.has(key):
            item = action[key][inner]
            for kind in _YOUTUBE_VIEWER_ITEMS:
                if item.has(kind) and item[kind].has("message"):
                    return item[kind]["message"]
    return None


def _run_text(run: JsonNode) -> str:
    """Return the text of a run, which is YouTube's word for a piece of text or one emoji."""
    if not run.has("emoji"):
        text = run["text"]
        return text.value if isinstance(text.value, str) else text.text()  # its spaces matter
    emoji = run["emoji"]
    if emoji.has("emojiId") and not emoji.get("isCustomEmoji"):
        return emoji["emojiId"].text()
    names = emoji["shortcuts"] if emoji.has("shortcuts") else ()
    return next((name.text() for name in names), "")
