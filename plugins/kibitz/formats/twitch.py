"""Twitch chat, as TwitchDownloader saves it."""

from kibitz.formats.comment import Comment, CommentFile
from kibitz.formats.node import Node

_TIME = "content_offset_seconds"


def recognises(document: Node) -> bool:
    entries = document.get("comments")
    if isinstance(entries, list) and (not entries or Node(entries[0]).has(_TIME)):
        return True
    return document.has("comments") and document.has("streamer")


def collect(document: Node, found: CommentFile) -> None:
    for entry in document["comments"]:
        found.add(Comment(entry[_TIME].number(), entry["message"]["body"].text()))
