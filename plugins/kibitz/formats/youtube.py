"""YouTube's live chat, as yt-dlp saves it: one `replayChatItemAction` a line."""

from kibitz.formats.comment import Comment, CommentFile, clean_text
from kibitz.formats.node import Node

_REPLAY = "replayChatItemAction"
_TIME = "videoOffsetTimeMsec"
# The other items are notices from YouTube, stickers, and the ticker's copies of paid messages.
_FROM_VIEWERS = (
    "liveChatTextMessageRenderer",
    "liveChatPaidMessageRenderer",
    "liveChatMembershipItemRenderer",
)


def recognises(document: Node) -> bool:
    return document.has(_REPLAY)


def collect(document: Node, found: CommentFile) -> None:
    replay = document[_REPLAY]
    # While a stream is still live, yt-dlp puts the time beside the action.
    timed = document if document.has(_TIME) else replay
    for action in replay["actions"]:
        if message := _message(action):
            text = clean_text("".join(map(_run_text, message["runs"])))
            found.add(Comment(timed[_TIME].number() / 1000, text))
        else:
            found.skipped["not a viewer's text"] += 1


def _message(action: Node) -> Node | None:
    for key, inner in (("addChatItemAction", "item"), ("replaceChatItemAction", "replacementItem")):
        if action.has(key):
            item = action[key][inner]
            for kind in _FROM_VIEWERS:
                if item.has(kind) and item[kind].has("message"):
                    return item[kind]["message"]
    return None


def _run_text(run: Node) -> str:
    if not run.has("emoji"):
        text = run["text"]
        return text.value if isinstance(text.value, str) else text.text()  # its spaces matter
    emoji = run["emoji"]
    if emoji.has("emojiId") and not emoji.get("isCustomEmoji"):
        return emoji["emojiId"].text()
    names = emoji["shortcuts"] if emoji.has("shortcuts") else ()
    return next((name.text() for name in names), "")
