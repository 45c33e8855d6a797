"""`kibitz prepare posts`: posts with their comments to a prepared folder."""

from collections import Counter
from hashlib import blake2b
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import ArrayWriter, TextWriter, open_array
from kibitz.corpus.neighbours import borrow_comments
from kibitz.corpus.preparation import Settings, preparing
from kibitz.corpus.profile import Profile
from kibitz.corpus.splits import TRAIN, find_sources, hold_out
from kibitz.corpus.summary import Summary
from kibitz.corpus.threads import TASK
from kibitz.errors import InputError, KibitzError
from kibitz.formats.posts import is_post_file, read_posts
from kibitz.progress import progress

MAX_NEIGHBOURS = 1000
_CHUNK = 5000


def prepare_posts(
    source: Path, out: Path, settings: Settings | None = None, *, neighbours: int = 0
) -> Summary:
    """Write the prepared folder `out`, whole or not at all. Rows with equal posts are one post."""
    settings = settings or Settings()
    if not 0 <= neighbours <= MAX_NEIGHBOURS:
        raise KibitzError(f"--neighbours must be from 0 to {MAX_NEIGHBOURS}, not {neighbours}")
    sources, ignored = find_sources(source, is_post_file)
    with preparing(out, settings, [source]) as preparation:
        folder = preparation.folder
        preparation.skipped["files in other formats"] = len(ignored)
        posts, owners = TextWriter(folder, "posts"), ArrayWriter(folder, "owners", np.int64)
        numbers: dict[tuple[int, bytes], int] = {}  # by the split given, and the text's digest
        for origin in sources:
            file = read_posts(origin.path)
            preparation.skipped.update(file.skipped)
            for start in progress(range(0, len(file.replies), _CHUNK), f"Labelling {origin.name}"):
                replies = file.replies[start : start + _CHUNK]
                keys = {r.post: (origin.split, _digest(r.post)) for r in replies}
                new = {post: key for post, key in keys.items() if key not in numbers}
                numbers.update({key: n for n, key in enumerate(new.values(), len(numbers))})
                posts.append(list(new))
                owners.append([numbers[keys[reply.post]] for reply in replies])
                preparation.add_comments(replies, origin.path)

        splits = hold_out(np.array([split for split, _ in numbers], int), settings.seed)
        if splits is None:
            raise InputError(source, "has too few posts to train on and to hold some out")
        owner_of = open_array(folder, "owners")
        summary = preparation.finish(
            TASK, {"comments": splits[owner_of], "posts": splits}, neighbours=neighbours
        )

        borrowed = ArrayWriter(folder, "borrowed", np.int64)
        if neighbours:
            training, vocabulary = np.flatnonzero(splits == TRAIN), Profile.read(folder).vocabulary
            borrowed.append(
                borrow_comments(folder, training, owner_of, len(vocabulary), neighbours)
            )
            summary.facts["borrowed"] = f"{borrowed.rows:,} more training pairs, from nearby posts"

    summary.add_splits("posts", splits)
    if shared := sum(count > 1 for count in Counter(digest for _, digest in numbers).values()):
        summary.warnings.append(
            f"posts that stand in more than one of the given splits: {shared:,}"
        )
    return summary


def _digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=16).digest()
