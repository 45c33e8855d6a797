"""This module prepares posts with their comments and images (`kibitz prepare posts`)."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from pathlib import Path

import numpy as np

from kibitz.corpus.arrays import ArrayWriter, Ragged, RaggedWriter, open_array
from kibitz.corpus.preparation import Preparation, Settings, preparing
from kibitz.corpus.profile import Profile
from kibitz.corpus.splits import TRAIN, find_sources, hold_out
from kibitz.corpus.summary import Summary
from kibitz.corpus.threads import TASK
from kibitz.corpus.unreadable import UnreadableFiles
from kibitz.errors import InputError, KibitzError
from kibitz.formats.posts import Reply, is_post_file, read_posts
from kibitz.media import DEFAULT_ENCODER, FrameEncoder, image_features, load_encoder
from kibitz.media.encoders import PixelEncoder
from kibitz.progress import progress
from kibitz.text.tfidf import InvertedIndex, token_counts

MAX_NEIGHBOURS = 1000
_CHUNK = 5000
_MAX_DF = 5000  # searching by tokens that more posts share would take quadratic time


def prepare_posts(
    source: Path,
    out: Path,
    settings: Settings | None = None,
    *,
    neighbours: int = 0,
    frame_encoder: str = DEFAULT_ENCODER,
    post_column: str | None = None,
    text_column: str | None = None,
    skip_unreadable: bool = False,
) -> Summary:
    """Write the prepared folder `out`, whole or not at all. Rows with equal posts are one post."""
    settings = settings or Settings()
    sources, ignored = find_sources(source, is_post_file)
    unreadable = UnreadableFiles(source, skip_unreadable)
    with preparing(out, settings, [source]) as preparation:
        store, images = PostStore(preparation, neighbours), _ImageReader(frame_encoder, unreadable)
        for origin in sources:
            with unreadable.noting(origin.path, "post files"):
                file = read_posts(origin.path, post_column, text_column)
                file.replies = preparation.without_wrong_labels(file.replies, origin.path)
            if origin.path in unreadable:
                continue
            preparation.skipped.update(file.skipped)
            for start in progress(range(0, len(file.replies), _CHUNK), f"Labelling {origin.name}"):
                chunk = file.replies[start : start + _CHUNK]
                replies = [images.without_unreadable(origin.path, reply) for reply in chunk]
                if not unreadable.will_refuse:
                    keys = [digest(ascii(r.images).encode()) if r.images else b"" for r in replies]
                    features = partial(images.features, replies)
                    store.add(replies, origin.split, origin.path, keys, features)
        unreadable.refuse()
        preparation.skipped.update(unreadable.counts())
        others = {path.resolve() for path in ignored if path not in unreadable}
        unused = others - {path.resolve() for path in images.readable}
        preparation.skipped["files in other formats"] = len(unused)

        # Posts that differ only in their images are held out together.
        posts = store.posts
        texts = {key: number for number, key in enumerate(dict.fromkeys(posts))}
        text_of_post = np.array([texts[key] for key in posts], int)
        text_of_comment = text_of_post[open_array(preparation.folder, "owners")]
        given = np.array([split for split, _ in texts], int)
        splits = hold_out(given, np.bincount(text_of_comment), settings.seed)
        if splits is None:
            with unreadable.named_on_failure():
                raise InputError(source, "has too few posts to train on and to hold some out")
        encoder = images.encoder.name if images.encoder else None
        summary = store.finish(splits[text_of_post], encoder)

    unreadable.warn(summary)
    summary.check_training_share(splits[text_of_comment])
    if shared := sum(count > 1 for count in Counter(text for _, text in texts).values()):
        summary.warnings.append(
            f"posts that stand in more than one of the given splits: {shared:,}"
        )
    return summary


class _ImageReader:
    """This class loads the encoder at the first image, so that plain posts need no download."""

    def __init__(self, encoder_name: str, unreadable: UnreadableFiles) -> None:
        self._encoder_name, self._unreadable = encoder_name, unreadable
        self.encoder: FrameEncoder | None = None
        self.readable: set[Path] = set()

    def without_unreadable(self, origin: Path, reply: Reply) -> Reply:
        """Return the reply with only those images that can be decoded, and note the others."""
        for path in reply.images:
            if path not in self.readable and path not in self._unreadable:
                with self._unreadable.noting(path, "images"):
                    self._check(path, origin, reply.line)
        images = tuple(path for path in reply.images if path in self.readable)
        return reply if images == reply.images else replace(reply, images=images)

    def _check(self, image: Path, origin: Path, line: int | None) -> None:
        try:
            if "\0" in str(image):
                raise InputError(image, "has a name that no image file can have")
            image_features([image], PixelEncoder())
        except InputError as error:
            raise InputError(origin, f"the image {error.path} {error.problem}", line) from error
        self.readable.add(image)

    def features(self, replies: Sequence[Reply], index: int) -> np.ndarray:
        self.encoder = self.encoder or load_encoder(self._encoder_name)
        return image_features(replies[index].images, self.encoder)


class PostStore:
    """A PostStore stores each post once. Posts are equal if split, text and images are equal."""

    def __init__(self, preparation: Preparation, neighbours: int = 0) -> None:
        if not 0 <= neighbours <= MAX_NEIGHBOURS:
            raise KibitzError(f"--neighbours must be from 0 to {MAX_NEIGHBOURS}, not {neighbours}")
        self._preparation, self._neighbours = preparation, neighbours
        self._post_ids: dict[tuple[int, bytes, bytes], int] = {}
        self._owners = ArrayWriter(preparation.folder, "owners", np.int64)
        self._frames = RaggedWriter(preparation.folder, "frames", np.float16)
        self._frame_dim = 0

    @property
    def posts(self) -> list[tuple[int, bytes]]:
        """Return each post's split as the input gave it, and the digest of its text."""
        return [(split, text) for split, text, _ in self._post_ids]

    def add(
        self,
        replies: Sequence[Reply],
        split: int,
        origin: Path,
        image_keys: Sequence[bytes],
        features: Callable[[int], np.ndarray],
    ) -> None:
        """Store replies and their new posts. An image key identifies a reply's images, or is empty.

        `features` returns [images, features] for a reply's index, and is called once for each post.
        """
        digests = {post: digest(post.encode()) for post in {reply.post for reply in replies}}
        texts, owners, images, counts = [], [], [], []
        for index, (reply, image_key) in enumerate(zip(replies, image_keys, strict=True)):
            key = (split, digests[reply.post], image_key)
            if key not in self._post_ids:
                self._post_ids[key] = len(self._post_ids)
                texts.append(reply.post)
                if image_key:
                    images.append(features(index))
                    self._frame_dim = images[-1].shape[1]
                counts.append(len(images[-1]) if image_key else 0)
            owners.append(self._post_ids[key])
        self._preparation.add_texts("posts", texts)
        self._frames.append(np.concatenate(images) if images else [], counts)
        self._owners.append(owners)
        self._preparation.add_comments(replies, origin)

    def finish(
        self,
        splits: np.ndarray,
        frame_encoder: str | None = None,
        dictionary: Sequence[str] | None = None,
        **choices: str,
    ) -> Summary:
        """Complete the prepared folder. `splits` has each post's split."""
        folder = self._preparation.folder
        owners = open_array(folder, "owners")
        summary = self._preparation.finish(
            TASK,
            {"comments": splits[owners], "posts": splits},
            frame_encoder,
            self._frame_dim,
            dictionary,
            neighbours=self._neighbours,
            **choices,
        )
        borrowed = ArrayWriter(folder, "borrowed", np.int64)
        if self._neighbours:
            training, vocabulary = np.flatnonzero(splits == TRAIN), Profile.read(folder).vocabulary
            borrowed.append(
                borrow_comments(folder, training, owners, len(vocabulary), self._neighbours)
            )
            summary.facts["borrowed"] = f"{borrowed.rows:,} more training pairs, from nearby posts"
        summary.add_splits("posts", splits)
        if self._frame_dim:
            counts = np.diff(open_array(folder, "frames.offsets"))
            summary.facts["images"] = (
                f"{counts.sum():,} in {np.count_nonzero(counts):,} posts, "
                + (f"by {frame_encoder}" if frame_encoder else f"{self._frame_dim:,} features each")
            )
        return summary


def borrow_comments(
    folder: Path, training_posts: np.ndarray, owners: np.ndarray, vocabulary: int, neighbours: int
) -> np.ndarray:
    """Pair each post with the most similar comment of each nearest post, as [pairs, 2] rows."""
    posts = token_counts(Ragged.open(folder, "posts.tokens"), vocabulary)[training_posts]
    index = InvertedIndex.of(posts)
    post_vectors = index.vectors(posts)
    comments = index.vectors(token_counts(Ragged.open(folder, "comments.tokens"), vocabulary))
    by_post = Ragged(np.argsort(owners, kind="stable"), np.append(0, np.bincount(owners).cumsum()))

    pairs: list[np.ndarray] = [np.empty((0, 2), np.int64)]
    for row, nearest in enumerate(index.nearest(posts, neighbours + 1, _MAX_DF)):
        threads = [by_post[post] for post in training_posts[nearest[nearest != row][:neighbours]]]
        if threads:
            cosines = comments[np.concatenate(threads)] @ post_vectors[row].toarray()[0]
            by_thread = np.split(cosines, np.cumsum([len(rows) for rows in threads[:-1]]))
            best = [rows[each.argmax()] for rows, each in zip(threads, by_thread, strict=True)]
            pairs.append(np.column_stack([np.full(len(best), training_posts[row]), best]))
    return np.concatenate(pairs)


def digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()
