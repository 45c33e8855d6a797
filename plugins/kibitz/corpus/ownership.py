"""This module tells a prepared folder's own files from those that a user has put beside them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kibitz.corpus import threads
from kibitz.corpus.profile import read_meta

_META = "meta.json"


def list_own_files(folder: Path) -> None:
    """Record the names of a finished folder's files in its `meta.json`."""
    meta = json.loads((folder / _META).read_bytes())
    meta["files"] = sorted(path.name for path in folder.iterdir())
    (folder / _META).write_text(json.dumps(meta, indent=2) + "\n")


def is_prepared_file(path: Path) -> bool:
    """Return whether `kibitz prepare` wrote this file, so that preparing again may remove it."""
    meta = read_meta(path.parent)
    return meta is not None and path.name in (meta.get("files") or _unlisted_files(meta))


def _unlisted_files(meta: Mapping[str, Any]) -> list[str]:
    """Return the names that the first release wrote for this kind of corpus. It kept no list."""
    plain, ragged = ["labels", "splits"], ["comments.text", "comments.tokens", "frames"]
    if meta["task"] == threads.TASK:
        plain += ["owners", "borrowed"]
        ragged += ["posts.text", "posts.tokens"]
    elif "benchmark" in meta.get("made_with", ()):
        plain += ["owners", "records", "distances", "places"]
        ragged += ["videos.text", "contexts", "candidates", "others.text", "others.tokens"]
    else:
        ragged += ["videos.text", "times"]
    arrays = [*plain, *ragged, *(f"{name}.offsets" for name in ragged)]
    return [_META, "dict.txt", "tokenizer.model", *(f"{name}.npy" for name in arrays)]
