"""This module reads posts from JSON Lines. A line holds a post, and one comment or a list."""

import reprlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from kibitz.errors import InputError
from kibitz.formats.fields import sentiment_field, text_field, with_standard_names
from kibitz.formats.jsonl import read_rows, with_lowercase_keys
from kibitz.formats.posts.reply import POST_SYNONYMS, PostFile, Reply, image_paths


def read(path: Path) -> PostFile:
    result = PostFile()
    for line, row in read_rows(path):
        try:
            fields = with_standard_names(row, POST_SYNONYMS)
            replies, images = _replies(fields, row, line), image_paths(fields, path.parent)
        except ValueError as error:
            raise InputError(path, str(error), line) from error
        if not replies:
            result.skipped["post with no comments"] += 1
        for reply in replies:
            result.add(replace(reply, images=images) if images else reply)
    return result


def _replies(fields: Mapping[str, object], row: Mapping[str, object], line: int) -> list[Reply]:
    has_comments = "comments" in fields or "comment" in fields
    post_names = ("post", "text") if has_comments else ("post",)
    post = text_field(fields, _first_key(fields, row, *post_names))
    if fields.get("comments") and fields.get("comment"):
        raise ValueError('has both "comments" and "comment"; keep one')

    # A table exported as JSON has every key in every row, with null in the gaps.
    comment_names = ("comment",) if fields.get("comment") else ("comments", "comment", "text")
    key = _first_key(fields, row, *comment_names)
    value = fields[key]
    if isinstance(value, list):  # Chinese keys have no plural, so "comment" may be a list too
        return [_listed_reply(post, entry, line) for entry in value]
    if key != "comments":
        return [Reply(post, text_field(fields, key), sentiment_field(fields), line)]
    if isinstance(value, dict) or text_field(fields, key):
        raise ValueError(
            f'"comments" is {reprlib.repr(value)}, not a list; write [...], or "comment" for one'
        )
    return []


def _listed_reply(post: str, entry: object, line: int) -> Reply:
    if not isinstance(entry, dict):
        return Reply(post, text_field({"comment": entry}, "comment"), None, line)
    fields = with_standard_names(with_lowercase_keys(entry.items()), POST_SYNONYMS)
    text = text_field(fields, _first_key(fields, entry, "text", "comment"))
    return Reply(post, text, sentiment_field(fields), line)


def _first_key(fields: Mapping[str, object], written: Mapping[str, object], *names: str) -> str:
    """Return the first of `names` that is in `fields`. An error lists the keys of `written`."""
    for name in names:
        if name in fields:
            return name
    raise ValueError(f'has no "{names[0]}" among the keys {reprlib.repr(list(written))}')
