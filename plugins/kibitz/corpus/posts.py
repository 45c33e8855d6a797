"""`kibitz prepare posts`: posts with their comments to a prepared folder."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from kibitz.corpus.post_store import PostStore, digest
from kibitz.corpus.preparation import Settings, preparing
from kibitz.corpus.splits import find_sources, hold_out
from kibitz.corpus.summary import Summary
from kibitz.errors import InputError
from kibitz.formats.posts import Reply, is_post_file, read_posts
from kibitz.media import DEFAULT_ENCODER, FrameEncoder, image_features, load_encoder
from kibitz.progress import progress

_CHUNK = 5000


def prepare_posts(
    source: Path,
    out: Path,
    settings: Settings | None = None,
    *,
    neighbours: int = 0,
    frame_encoder: str = DEFAULT_ENCODER,
    post_column: str | None = None,
    text_column: str | None = None,
) -> Summary:
    """Write the prepared folder `out`, whole or not at all. Rows with equal posts are one post."""
    settings = settings or Settings()
    sources, ignored = find_sources(source, is_post_file)
    with preparing(out, settings, [source]) as preparation:
        store, images = PostStore(preparation, neighbours), _Images(frame_encoder)
        for origin in sources:
            file = read_posts(origin.path, post_column, text_column)
            preparation.skipped.update(file.skipped)
            for start in progress(range(0, len(file.replies), _CHUNK), f"Labelling {origin.name}"):
                replies = file.replies[start : start + _CHUNK]
                keys = [digest(ascii(r.images).encode()) if r.images else b"" for r in replies]
                features = partial(images.features, origin.path, replies)
                store.add(replies, origin.split, origin.path, keys, features)
        unused = {path.resolve() for path in ignored} - images.used
        preparation.skipped["files in other formats"] = len(unused)

        # Posts that differ only in their images are held out together.
        posts = store.posts
        texts = {key: number for number, key in enumerate(dict.fromkeys(posts))}
        splits = hold_out(np.array([split for split, _ in texts], int), settings.seed)
        if splits is None:
            raise InputError(source, "has too few posts to train on and to hold some out")
        encoder = images.encoder.name if images.encoder else None
        summary = store.finish(splits[[texts[key] for key in posts]], encoder)

    if shared := sum(count > 1 for count in Counter(text for _, text in texts).values()):
        summary.warnings.append(
            f"posts that stand in more than one of the given splits: {shared:,}"
        )
    return summary


class _Images:
    """The encoder is loaded for the first image, so that plain posts need no download."""

    def __init__(self, encoder_name: str) -> None:
        self._encoder_name = encoder_name
        self.encoder: FrameEncoder | None = None
        self.used: set[Path] = set()

    def features(self, origin: Path, replies: Sequence[Reply], index: int) -> np.ndarray:
        self.encoder = self.encoder or load_encoder(self._encoder_name)
        reply = replies[index]
        try:
            features = image_features(reply.images, self.encoder)
        except InputError as error:
            problem = f"the image {error.path} {error.problem}"
            raise InputError(origin, problem, reply.line) from error
        self.used.update(path.resolve() for path in reply.images)
        return features
