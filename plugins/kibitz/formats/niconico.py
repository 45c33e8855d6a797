"""niconico: JSON of `data.threads[].comments[]`, and the older XML of `<chat vpos="...">`."""

from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import Comment, CommentFile
from kibitz.formats.markup import elements
from kibitz.formats.node import Node

_COMMAND = "player command"
_SCRIPT_STARTS = ("@", "＠", "/")  # from the video's owner, these steer the player
_OPERATORS = ("2", "3", "6", "7")  # values of `premium` that no viewer has


def recognises(document: Node) -> bool:
    return _data(document).has("threads")


def collect(document: Node, found: CommentFile) -> None:
    for thread in _data(document)["threads"]:
        for entry in thread["comments"]:
            comment = Comment(entry["vposMs"].number() / 1000, entry["body"].text())
            _add(comment, thread.get("fork") == "owner", found)


def parse_xml(document: str, path: Path) -> CommentFile:
    found = CommentFile()
    for line, text, attributes, _ in elements(document, "chat", path, found):
        try:
            time = Node(attributes, "<chat>")["vpos"].number() / 100
        except ValueError as error:
            raise InputError(path, str(error), line) from error
        by_owner = attributes.get("fork") == "1" or attributes.get("premium") in _OPERATORS
        _add(Comment(time, text, line=line), by_owner, found)
    return found


def _data(document: Node) -> Node:
    return document["data"] if document.has("data") else document


def _add(comment: Comment, by_owner: bool, found: CommentFile) -> None:
    if by_owner and comment.text.startswith(_SCRIPT_STARTS):
        found.skipped[_COMMAND] += 1
    else:
        found.add(comment)
