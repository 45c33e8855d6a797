"""This module retrieves real training comments, for any model and for SARN's search variant."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from kibitz.corpus.arrays import Ragged, Texts, open_array
from kibitz.corpus.examples import split_rows
from kibitz.corpus.profile import Profile
from kibitz.corpus.threads import TASK as POSTS
from kibitz.corpus.tokens import open_tokens
from kibitz.decoding.blocklist import contains_any
from kibitz.decoding.options import Options
from kibitz.errors import InputError
from kibitz.metrics.copies import is_copy
from kibitz.moderation import Moderator
from kibitz.pipeline.records import COPY_REACH, Candidate, Prompt
from kibitz.storage.additions import Arrays, read_index, read_to_extend, store_index
from kibitz.storage.checkpoints import corpus_digest
from kibitz.text import Vocabulary
from kibitz.text.length import is_within
from kibitz.text.tfidf import InvertedIndex, token_counts

logger = logging.getLogger(__name__)

_POOL = 10  # retrieve this many candidates for each draw of a comment
_QUERY_LINES, _QUERY_SECONDS = 3, 15  # the latest speech joins the context's comments in a query
_EXTRA_NEIGHBOURS = 20  # spare results, in case some hold a blocked word
_QUERY_COMMENTS = 12  # the latest of a context
_STRETCH = 10  # a video is indexed in stretches of so many comments, each followed by the next
_BY_WORDS, _BY_CONTEXT, _FOLLOWERS = 400, 40, 50  # the most comments, contexts, and comments each
_MAX_POSTINGS = 8000  # a query ignores a term that is in more texts, which bounds its time


def index_comments(data: Path, checkpoint: Path, allow: Collection[str] = ()) -> tuple[Path, int]:
    """Write the index of `data` for a model, and return its path and its number of comments."""
    moderator, saved = Moderator(allow), read_to_extend(checkpoint, data)
    index = CommentIndex.build(data, saved.profile.vocabulary, moderator)
    return store_index(checkpoint, saved, index.arrays(), corpus_digest(data)), len(index.texts)


@dataclass(frozen=True)
class CommentIndex:
    """A CommentIndex finds training comments by their own words, and by what they followed."""

    texts: Ragged  # each different comment, in UTF-8
    labels: np.ndarray  # its sentiment class
    by_words: InvertedIndex
    by_context: InvertedIndex  # of posts, or of stretches of videos
    followers: Ragged  # for each context, the comments that came next

    @classmethod
    def build(cls, data: Path, vocabulary: Vocabulary, moderator: Moderator) -> "CommentIndex":
        """Index the training comments of `data` that `moderator` allows, in a model's tokens."""
        rows, counts = split_rows(data, "train"), _stored_counts(data, "comments", vocabulary)
        contexts, followers = _contexts(data, vocabulary, rows, counts)
        texts, firsts, numbers = _different_texts(data, rows)
        is_allowed = np.array([verdict.allowed for verdict in moderator.check(texts)])
        logger.info("moderation refused %d different comments", (~is_allowed).sum())
        if not is_allowed.any():
            raise InputError(data, "has no comment that moderation allows; see --allow")
        followers.data *= is_allowed[numbers[followers.indices]]
        followers.eliminate_zeros()
        numbers, firsts = (is_allowed.cumsum(dtype=np.int32) - 1)[numbers], firsts[is_allowed]
        encoded = [text.encode() for text in compress(texts, is_allowed)]
        return cls(
            Ragged(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])),
            open_array(data, "labels")[firsts],
            InvertedIndex.of(counts[firsts], sublinear=True),
            InvertedIndex.of(contexts, sublinear=True),
            Ragged(numbers[followers.indices], followers.indptr),
        )

    def find(self, query: Sequence[str], vocabulary: Vocabulary) -> Iterator[tuple[str, int]]:
        """Yield different comments with their classes, by turns from each way of finding them."""
        counts = _term_counts(query, vocabulary, pairs=True)
        terms = sparse.csr_matrix(np.ones((1, counts.shape[0]), np.float32)) @ counts
        [alike] = self.by_words.nearest(terms, _BY_WORDS, _MAX_POSTINGS)
        [contexts] = self.by_context.nearest(terms, _BY_CONTEXT, _MAX_POSTINGS)
        following = chain.from_iterable(self.followers[each][:_FOLLOWERS] for each in contexts)
        for number in dict.fromkeys(chain.from_iterable(zip_longest(alike, following))):
            if number is not None:
                yield self.texts[number].tobytes().decode(errors="replace"), self.labels[number]

    def arrays(self) -> Arrays:
        parts = {name: vars(part) for name, part in vars(self).items() if name != "labels"}
        named = {f"{name}.{key}": parts[name][key] for name in parts for key in parts[name]}
        return named | {"labels": self.labels}

    @classmethod
    def read(cls, path: Path) -> "CommentIndex":
        arrays = read_index(path)

        def part(name: str) -> Arrays:
            return {k.split(".")[1]: v for k, v in arrays.items() if k.startswith(f"{name}.")}

        try:
            searched = (
                InvertedIndex(**part(name)).checked() for name in ("by_words", "by_context")
            )
            by_words, by_context = searched
            texts, followers = Ragged(**part("texts")), Ragged(**part("followers"))
            return cls(texts, arrays["labels"], by_words, by_context, followers)
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise InputError(path, "is damaged; run `kibitz index` again") from error


class Retriever:
    """This proposer offers real comments from an index, which it reads at the first use."""

    def __init__(self, path: Path, profile: Profile) -> None:
        self.path, self._profile = path, profile

    def __reduce__(self) -> tuple[Any, ...]:
        return Retriever, (self.path, self._profile)

    @cached_property
    def index(self) -> CommentIndex:
        return CommentIndex.read(self.path)

    def propose(self, prompt: Prompt) -> Iterator[Candidate]:
        """Fill a pool for each wanted sentiment. What would be refused takes no place in it."""
        context, options, wanted = prompt.context, prompt.options, prompt.wanted
        size = _POOL * options.oversample + options.n
        places = {name: max(size * n // len(wanted), n) for name, n in Counter(wanted).items()}
        is_unwanted = _unwanted(options)
        earlier = [*context.texts[-COPY_REACH:], *prompt.shown]
        query = [*context.texts, *context.just_said(_QUERY_SECONDS)[-_QUERY_LINES:]]
        for text, label in self.index.find(query[-_QUERY_COMMENTS:], self._profile.vocabulary):
            sentiment = None if None in places else self._profile.sentiments[label]
            if places.get(sentiment) and not is_unwanted(text) and not is_copy(text, earlier):
                yield Candidate(text, sentiment, retrieved=True)
                places[sentiment] -= 1
                if not any(places.values()):
                    return


class CommentSearch:
    """This is SARN's search variant: a generated reply retrieves the nearest training comment."""

    def __init__(self, data: Path) -> None:
        self._vocabulary = Profile.read(data).vocabulary
        self._texts, rows, _ = _different_texts(data, split_rows(data, "train"))
        counts = token_counts(Ragged.open(data, "comments.tokens"), len(self._vocabulary))
        self._index = InvertedIndex.of(counts[rows])

    def nearest(self, queries: Sequence[Candidate], options: Options) -> list[Candidate]:
        """Replace each query by the nearest comment not yet chosen, if any shares a word."""
        counts = _term_counts([query.text for query in queries], self._vocabulary, pairs=False)
        neighbours = self._index.nearest(counts, len(queries) + _EXTRA_NEIGHBOURS)
        found: dict[int, Candidate] = {}
        is_unwanted = _unwanted(options)
        for query, rows in zip(queries, neighbours, strict=True):
            for row in rows:
                if row not in found and not is_unwanted(text := self._texts[row]):
                    found[row] = replace(query, text=text, sentiment=None, retrieved=True)
                    break
        return list(found.values())


def _unwanted(options: Options) -> Callable[[str], bool]:
    is_blocked = contains_any(options.block_words)
    return lambda text: is_blocked(text) or not is_within(text, options.max_words)


def _different_texts(data: Path, rows: np.ndarray) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the different texts of `rows`, the first row of each, and every row's text number."""
    stored, found = Texts(data, "comments"), dict[str, int]()
    numbers = np.zeros(len(stored), np.int32)
    numbers[rows] = [found.setdefault(stored[row], len(found)) for row in rows.tolist()]
    return list(found), rows[np.unique(numbers[rows], return_index=True)[1]], numbers


def _contexts(
    data: Path, vocabulary: Vocabulary, rows: np.ndarray, counts: sparse.csr_matrix
) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    """Return each context's term counts, and a matrix that marks the rows which follow it."""

    def members(groups: np.ndarray, chosen: np.ndarray, size: int) -> sparse.csr_matrix:
        ones = np.ones(len(chosen), np.float32)
        return sparse.csr_matrix((ones, (groups, chosen)), (size, counts.shape[0]))

    if (profile := Profile.read(data)).task == POSTS:
        posts, groups = np.unique(open_array(data, "owners")[rows], return_inverse=True)
        words = _stored_counts(data, "posts", vocabulary)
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
