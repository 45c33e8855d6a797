"""Write two corpora with one training split: `python split.py SRC OUT`.

OUT/known tests on held-out captions of the training pictures, and OUT/unseen on other pictures.
SRC has train.jsonl, valid.jsonl and test.jsonl, with a picture and its captions on each line.
"""

import json
import random
import re
import sys
from pathlib import Path
from typing import Any

Post = dict[str, Any]


def read(path: Path) -> list[Post]:
    """Shuffle each post's captions, which may come best first, and keep one of each wording."""
    rng, posts = random.Random(1), list(map(json.loads, path.read_bytes().splitlines()))
    for post in posts:
        wordings = {re.sub(r"\W", "", text).casefold(): text for text in post["comments"]}
        post["comments"] = rng.sample(list(wordings.values()), len(wordings))
        post["images"] = [str((path.parent / image).resolve()) for image in post["images"]]
    return posts


def write(path: Path, posts: list[Post], *twentieths: int) -> None:
    """Write the posts, each with those of its captions whose number, modulo 20, is listed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        for post in posts:
            kept = [text for at, text in enumerate(post["comments"]) if at % 20 in twentieths]
            print(json.dumps(post | {"comments": kept}), file=file)


if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    training = read(source / "train.jsonl")
    for corpus in ("known", "unseen"):
        write(out / corpus / "train.jsonl", training, *range(2, 20))
    for number, name in enumerate(("valid.jsonl", "test.jsonl")):
        write(out / "known" / name, training, number)
        write(out / "unseen" / name, read(source / name), *range(20))
