"""This module prepares posts with their comments and images (`kibitz prepare posts`)."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from hashlib import blake2b
from pathlib import Path

import numpy as np
import regex

from kibitz.corpus.arrays import ArrayWriter, Ragged, RaggedWriter, Texts, open_array
from kibitz.corpus.copies import copied_posts, copy_warnings, equal_pairs, group_together
from kibitz.corpus.preparation import Preparation, Settings, preparing
from kibitz.corpus.profile import Profile
from kibitz.corpus.splits import TRAIN, find_sources, hold_out
from kibitz.corpus.summary import Summary
from kibitz.corpus.threads import TASK
from kibitz.corpus.unreadable import UnreadableFiles
from kibitz.errors import InputError, KibitzError
from kibitz.formats.posts import Reply, is_post_file, read_posts
from kibitz.media import FrameEncoder, image_features
from kibitz.media.encoders import PixelEncoder
from kibitz.progress import progress
from kibitz.text.tfidf import InvertedIndex, token_counts

MAX_NEIGHBOURS = 1000
_CHUNK = 5000
_MAX_DF = 5000  # searching by tokens that more posts share would take quadratic time
_NOT_WORDS = regex.compile(r"[\s\p{P}]+")


def prepare_posts(
    source: Path,
    out: Path,
    settings: Settings | None = None,
    *,
    neighbours: int = 0,
    frame_encoder: str | None = None,
    post_column: str | None = None,
    text_column: str | None = None,
    skip_unreadable: bool = False,
) -> Summary:
    """Write the prepared folder `out`, whole or not at all. Rows with equal posts are one post."""
    settings = settings or Settings()
    sources, ignored = find_sources(source, lambda path: path == source or is_post_file(path))
    unreadable = UnreadableFiles(source, skip_unreadable)
    with preparing(out, settings, [source]) as preparation:
        store = PostStore(preparation, neighbours)
        images = _ImageReader(partial(preparation.load_encoder, frame_encoder), unreadable)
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
                replies = [reply for reply in replies if reply.post or reply.images]
                preparation.skipped["empty post"] += len(chunk) - len(replies)
                if replies and not unreadable.will_refuse:
                    keys = [digest(ascii(r.images).encode()) if r.images else b"" for r in replies]
                    features = partial(images.features, replies)
                    store.add(replies, origin.split, origin.path, keys, features)
        unreadable.refuse()
        preparation.skipped.update(unreadable.counts())
        others = {path.resolve() for path in ignored if path not in unreadable}
        unused = others - {path.resolve() for path in images.readable}
        preparation.skipped["files in other formats"] = len(unused)

        with unreadable.named_on_failure():
            splits, warnings = _split_posts(preparation, store, source)
        summary = store.finish(splits)
        summary.check_training_share(splits[open_array(preparation.folder, "owners")])

    unreadable.warn(summary)
    summary.warnings += warnings
    return summary


def _split_posts(
    preparation: Preparation, store: "PostStore", source: Path
) -> tuple[np.ndarray, list[str]]:
    """Return each post's split, and warnings. Copies, and posts that say the same, stay together.

    A user may give one post to two splits with other comments, to test on known posts.
    """
    too_few = InputError(source, "has too few posts to train on and to hold some out")
    if not len(given := np.array([split for split, _ in store.posts], int)):
        raise too_few
    folder = preparation.folder
    texts, frames = list(Texts(folder, "posts")), Ragged.open(folder, "frames")
    contents = [
        _NOT_WORDS.sub("", text).casefold() or text or digest(frames[post].tobytes())
        for post, text in enumerate(texts)
    ]
    copies, alike = copied_posts(folder), equal_pairs(zip(given, contents, strict=True))
    groups, of_groups = group_together(copies, given, alike)
    sizes = np.bincount(groups[open_array(folder, "owners")])
    if (held_out := hold_out(of_groups, sizes, preparation.settings.seed)) is None:
        raise too_few

    splits = held_out[groups]
    names = [f"{path.name} line {line}" if line else path.name for path, line in store.places]
    warnings = copy_warnings("posts", copies, names, given, splits)
    splits_of_content = Counter(content for _, content in set(zip(splits, contents, strict=True)))
    if shared := sum(count > 1 for count in splits_of_content.values()):
        warnings.append(f"posts that stand in more than one of the given splits: {shared:,}")
    return splits, warnings


class _ImageReader:
    """This class encodes each image once. Plain posts load no encoder, and need no download."""

    def __init__(self, load: Callable[[], FrameEncoder], unreadable: UnreadableFiles) -> None:
        self._encoder, self._unreadable = cache(load), unreadable
        self.readable: dict[Path, np.ndarray] = {}  # each image's features

    def without_unreadable(self, origin: Path, reply: Reply) -> Reply:
        """Return the reply with only those images that can be decoded, and note the others."""
        for path in reply.images:
            if path not in self.readable and path not in self._unreadable:
                # A run that is going to fail only checks the other images.
                encoder = PixelEncoder() if self._unreadable.will_refuse else self._encoder()
                with self._unreadable.noting(path, "images"):
                    self.readable[path] = _encode_image(path, encoder, origin, reply.line)
        images = tuple(path for path in reply.images if path in self.readable)
        return reply if images == reply.images else replace(reply, images=images)

    def features(self, replies: Sequence[Reply], index: int) -> np.ndarray:
        return np.stack([self.readable[path] for path in replies[index].images])


def _encode_image(image: Path, encoder: FrameEncoder, origin: Path, line: int | None) -> np.ndarray:
    try:
        return image_features([image], encoder)[0]
    except InputError as error:
        raise InputError(origin, f"the image {error.path} {error.problem}", line) from error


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
        self.places: list[tuple[Path, int | None]] = []  # each post's file, and its first line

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
                self.places.append((origin, reply.line))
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
        dictionary: Sequence[str] | None = None,
        **choices: str,
    ) -> Summary:
        """Complete the prepared folder. `splits` has each post's split."""
        folder = self._preparation.folder
        owners = open_array(folder, "owners")
        summary = self._preparation.finish(
            TASK,
            {"comments": splits[owners], "posts": splits},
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
                + self._preparation.describe_features(self._frame_dim)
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
