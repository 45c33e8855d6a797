"""This module reads niconico's JSON (`data.threads[].comments[]`) and older XML (`<chat>`)."""

from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.comment import Comment, CommentFile
from kibitz.formats.json_node import JsonNode
from kibitz.formats.xml_scanner import scan_elements

_SCRIPT_STARTS = ("@", "＠", "/")  # the video's owner starts player commands with these
_OPERATOR_CODES = ("2", "3", "6", "7")  # values of `premium` that no viewer has


def is_json(document: JsonNode) -> bool:
    return _data(document).has("threads")


def collect_json(document: JsonNode, result: CommentFile) -> None:
    for thread in _data(document)["threads"]:
        for entry in thread["comments"]:
            comment = Comment(entry["vposMs"].number() / 1000, entry["body"].text())
            _add(comment, thread.get("fork") == "owner", result)


def parse_xml(document: str, path: Path) -> CommentFile:
    result = CommentFile()
    for line, text, attributes, _ in scan_elements(document, "chat", path, result):
        try:
            time = JsonNode(attributes, "<chat>")["vpos"].number() / 100
        except ValueError as error:
            raise InputError(path, str(error), line) from error
        by_owner = attributes.get("fork") == "1" or attributes.get("premium") in _OPERATOR_CODES
        _add(Comment(time, text, line=line), by_owner, result)
    return result


def _data(document: JsonNode) -> JsonNode:
    return document["data"] if document.has("data") else document


def _add(comment: Comment, by_owner: bool, result: CommentFile) -> None:
    if by_owner and comment.text.startswith(_SCRIPT_STARTS):
        result.skipped["player command"] += 1
    else:
        result.add(comment)
