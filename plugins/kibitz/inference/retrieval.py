"""This module retrieves real training comments, for any model and for SARN's search variant."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import safetensors.numpy
from scipy import sparse

from kibitz.corpus.arrays import Ragged, Texts, open_array
from kibitz.corpus.examples import split_rows
from kibitz.corpus.profile import Profile
from kibitz.corpus.threads import TASK as POSTS
from kibitz.corpus.tokens import open_tokens
from kibitz.decoding.blocklist import contains_any
from kibitz.errors import InputError
from kibitz.inference.suggestion import Suggestion
from kibitz.outputs import atomic_file
from kibitz.storage.checkpoints import read_saved
from kibitz.storage.exported import INDEX
from kibitz.text import Vocabulary
from kibitz.text.tfidf import InvertedIndex, token_counts

FORMAT_VERSION = 1
_EXTRA_NEIGHBOURS = 20  # spare results, in case some hold a blocked word
_QUERY_COMMENTS = 12  # the latest of a context
_STRETCH = 10  # a video is indexed in stretches of so many comments, each followed by the next
_BY_WORDS, _BY_CONTEXT, _FOLLOWERS = 400, 40, 50  # the most comments, contexts, and comments each
_MAX_POSTINGS = 8000  # a query ignores a term that is in more texts, which bounds its time


@dataclass(frozen=True)
class CommentIndex:
    """A CommentIndex finds training comments by their own words, and by what they followed."""

    profile: Profile
    texts: Ragged  # each different comment, in UTF-8
    labels: np.ndarray  # its sentiment class
    by_words: InvertedIndex
    by_context: InvertedIndex  # of posts, or of stretches of videos
    followers: Ragged  # for each context, the comments that came next

    @classmethod
    def build(cls, data: Path, vocabulary: Vocabulary | None = None) -> "CommentIndex":
        """Index the training split of `data`, for a model with its vocabulary or with this one."""
        profile, rows = Profile.read(data), split_rows(data, "train")
        profile = replace(profile, vocabulary=vocabulary or profile.vocabulary)
        texts, firsts, numbers = _different_texts(data, rows)
        counts = _stored_counts(data, "comments", profile.vocabulary)
        contexts, followers = _contexts(data, profile, rows, counts)
        encoded = [text.encode() for text in texts]
        return cls(
            profile,
            Ragged(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])),
            open_array(data, "labels")[firsts],
            InvertedIndex.of(counts[firsts], sublinear=True),
            InvertedIndex.of(contexts, sublinear=True),
            Ragged(numbers[followers.indices], followers.indptr),
        )

    def candidates(self, context: Sequence[str]) -> Iterator[tuple[str, int]]:
        """Yield different comments with their classes, by turns from each way of finding them."""
        counts = _term_counts(context[-_QUERY_COMMENTS:], self.profile.vocabulary, pairs=True)
        query = sparse.csr_matrix(np.ones((1, counts.shape[0]), np.float32)) @ counts
        [alike] = self.by_words.nearest(query, _BY_WORDS, _MAX_POSTINGS)
        [contexts] = self.by_context.nearest(query, _BY_CONTEXT, _MAX_POSTINGS)
        following = chain.from_iterable(self.followers[each][:_FOLLOWERS] for each in contexts)
        for number in dict.fromkeys(chain.from_iterable(zip_longest(alike, following))):
            if number is not None:
                yield self.texts[number].tobytes().decode(errors="replace"), self.labels[number]

    def save(self, path: Path) -> None:
        arrays = {"labels": self.labels, "format_version": np.array([FORMAT_VERSION])}
        arrays["made_for"] = _fingerprint(self.profile)
        for name in ("texts", "followers", "by_words", "by_context"):
            arrays |= {f"{name}.{part}": each for part, each in vars(getattr(self, name)).items()}
        with atomic_file(path) as unfinished:
            unfinished.write_bytes(safetensors.numpy.save(arrays))

    @classmethod
    def open(cls, path: Path, profile: Profile) -> "CommentIndex":
        try:
            arrays = safetensors.numpy.load_file(path)
            if (version := int(arrays["format_version"][0])) > FORMAT_VERSION:
                raise InputError(path, f"has format version {version}; upgrade Kibitz")
            if not np.array_equal(arrays["made_for"], _fingerprint(profile)):
                raise InputError(path, "was made for another model; run `kibitz index` again")

            def parts(name: str) -> dict[str, np.ndarray]:
                return {k.split(".")[1]: v for k, v in arrays.items() if k.startswith(f"{name}.")}

            return cls(
                profile,
                Ragged(**parts("texts")),
                arrays["labels"],
                InvertedIndex(**parts("by_words")).checked(),
                InvertedIndex(**parts("by_context")).checked(),
                Ragged(**parts("followers")),
            )
        except (KeyError, TypeError, ValueError, IndexError, safetensors.SafetensorError) as error:
            raise InputError(path, "is damaged; run `kibitz index` again") from error


def index_path(model: Path) -> Path:
    """Return where a model's index is kept: in an exported folder, or beside a checkpoint."""
    return (model if model.is_dir() else model.parent) / INDEX


def index_comments(data: Path, model: Path) -> tuple[Path, int]:
    """Write the index of `data` for `model`, and return its path and its number of comments."""
    if model.is_dir():
        raise InputError(model, "is a folder; index for the checkpoint, then export --with-index")
    trained, own = read_saved(model).profile, Profile.read(data)
    if own.task != trained.task or replace(own, frame_dim=0).difference_from(trained):
        raise InputError(data, f"is not like the data of {model}; prepare it with --like MODEL")
    index = CommentIndex.build(data, trained.vocabulary)
    index.save(index_path(model))
    return index_path(model), len(index.texts)


class CommentSearch:
    """This is SARN's search variant: a generated reply retrieves the nearest training comment."""

    def __init__(self, data: Path) -> None:
        self._vocabulary = Profile.read(data).vocabulary
        self._texts, rows, _ = _different_texts(data, split_rows(data, "train"))
        counts = token_counts(Ragged.open(data, "comments.tokens"), len(self._vocabulary))
        self._index = InvertedIndex.of(counts[rows])

    def replace(
        self, queries: list[Suggestion], block_words: Collection[str] = ()
    ) -> list[Suggestion]:
        """Replace each query by the nearest comment not yet chosen, if any shares a word."""
        counts = _term_counts([query.text for query in queries], self._vocabulary, pairs=False)
        candidates = self._index.nearest(counts, len(queries) + _EXTRA_NEIGHBOURS)
        found: dict[int, Suggestion] = {}
        blocked = contains_any(block_words)
        for query, nearest in zip(queries, candidates, strict=True):
            for index in nearest:
                if index not in found and not blocked(text := self._texts[index]):
                    found[index] = replace(query, text=text, sentiment=None, generated=False)
                    break
        return list(found.values())


def _different_texts(data: Path, rows: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the different texts of `rows`, the first row of each, and every row's text number."""
    stored, found = Texts(data, "comments"), dict[str, int]()
    numbers = np.zeros(len(stored), np.int32)
    numbers[rows] = [found.setdefault(stored[row], len(found)) for row in rows.tolist()]
    return list(found), rows[np.unique(numbers[rows], return_index=True)[1]], numbers


def _contexts(
    data: Path, profile: Profile, rows: np.ndarray, counts: sparse.csr_matrix
) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Return each context's term counts, and a matrix that marks the rows which follow it."""

    def members(groups: np.ndarray, chosen: np.ndarray, size: int) -> sparse.csr_matrix:
        ones = np.ones(len(chosen), np.float32)
        return sparse.csr_matrix((ones, (groups, chosen)), (size, counts.shape[0]))

    if profile.task == POSTS:
        posts, groups = np.unique(open_array(data, "owners")[rows], return_inverse=True)
        words = _stored_counts(data, "posts", profile.vocabulary)
        return words[posts], members(groups, rows, len(posts))
    if not profile.timed:
        raise InputError(data, "holds a benchmark's records, and an index needs whole videos")
    starts = Ragged.open(data, "times").offsets
    places = rows - starts[np.searchsorted(starts, rows, side="right") - 1]
    stretches, follows = np.cumsum(places % _STRETCH == 0) - 1, places >= _STRETCH
    size = stretches[-1] + 1
    following = members(stretches[follows] - 1, rows[follows], size)
    return members(stretches, rows, size) @ counts, following


def _stored_counts(data: Path, name: str, vocabulary: Vocabulary) -> sparse.csr_matrix:
    return token_counts(open_tokens(data, name, vocabulary).whole(), len(vocabulary), True)


def _term_counts(texts: Sequence[str], vocabulary: Vocabulary, pairs: bool) -> sparse.csr_matrix:
    tokens = list(map(vocabulary.encode, texts))
    ragged = Ragged(np.fromiter(chain(*tokens), np.int32), np.cumsum([0, *map(len, tokens)]))
    return token_counts(ragged, len(vocabulary), pairs)


def _fingerprint(profile: Profile) -> np.ndarray:
    described = repr((profile.task, profile.sentiments, profile.vocabulary.symbols))
    return np.frombuffer(sha256(described.encode()).digest(), np.uint8)
