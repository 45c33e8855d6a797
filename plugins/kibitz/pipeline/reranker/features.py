"""This module computes what the reranker reads about a candidate comment."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import LCSseq
from scipy import sparse

from kibitz.decoding.options import MEAN, PMI, SUM
from kibitz.pipeline.records import Context
from kibitz.pipeline.reranker.phrases import (
    PAIR,
    TRIPLE,
    WORD,
    PhraseCounts,
    Phrases,
    comment_hashes,
)

REACH, SPEECH_REACH = 300, 60  # the most earlier comments and lines that are read


class _Scales(NamedTuple):
    """These are the distances at which a candidate is compared with earlier texts."""

    reaches: tuple[int, ...]  # in texts
    fading_places: tuple[int, ...]  # in texts
    fading_ages: tuple[int, ...]  # in seconds


_OF_COMMENTS = _Scales((2, 6, 20, 60, REACH), (4, 15, 60), (2, 6, 20))
_OF_SPEECH = _Scales((1, 2, 4, 10, SPEECH_REACH), (3,), (3, 6, 15))
_QUOTED_LINES, _QUOTED_AGES = 8, (-1, 2, 6, 12, 30)  # the ages are the edges of bands, in seconds
_AS_HIRAGANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}


def features(
    counts: PhraseCounts,
    context: Context,
    candidates: Sequence[str],
    model_scores: Mapping[str, np.ndarray],
    reads_speech: bool,
) -> np.ndarray:
    """Return [candidates, features]. A candidate's row does not depend on the other candidates."""
    own, hashes = Phrases.of(candidates), comment_hashes(candidates)
    columns = [*model_features(model_scores), *_commonness(counts, own, candidates)]
    columns += _compared(counts, own, hashes, context.texts, context.ages, _OF_COMMENTS)
    if reads_speech:
        columns += _compared(counts, own, hashes, context.speech, context.speech_ages, _OF_SPEECH)
        columns += _quotations(candidates, context.speech, context.speech_ages)
    return np.column_stack(columns).astype(np.float32)


def _compared(
    counts: PhraseCounts,
    own: Phrases,
    hashes: np.ndarray,
    earlier: Sequence[str],
    ages: Sequence[float] | None,
    scales: _Scales,
) -> list[np.ndarray]:
    """Tell how busy the earlier texts are, and what each candidate repeats of them."""
    history = [*earlier[-scales.reaches[-1] :]][::-1] or [""]
    places = np.arange(len(history))
    seconds = np.array(ages[-len(history) :])[::-1] if ages else places + 1.0  # or one a second
    moment = np.log1p([len(history), *seconds[np.minimum([0, 5, 20], len(history) - 1)].clip(0)])
    repeats = hashes[:, None] == comment_hashes(history)
    in_reach = places[:, None] < np.array(scales.reaches)
    by_place = places[:, None] / np.array(scales.fading_places)
    by_age = seconds[:, None].clip(0) / np.array(scales.fading_ages)
    fading = np.exp(-np.hstack([by_place, by_age]))
    return [
        np.tile(moment, (len(hashes), 1)),
        np.log1p(repeats @ np.hstack([in_reach, fading]).astype(np.float32)),
        *_shared_words(counts, own, Phrases.of(history), in_reach, fading),
    ]


def _quotations(
    candidates: Sequence[str], lines: Sequence[str], ages: Sequence[float] | None
) -> list[np.ndarray]:
    """Tell how closely each candidate quotes a line of each age. Viewers spell what they hear."""
    said = list(map(_letters, lines[-_QUOTED_LINES:])) or [""]
    seconds = np.array(ages[-len(said) :]) if ages else 3.0 * np.arange(len(said), 0, -1)
    texts = list(map(_letters, candidates))
    own, theirs = (np.array([max(len(text), 1) for text in each]) for each in (texts, said))
    shorter = np.minimum.outer(own, theirs).clip(max=6) / 6  # a short match may be chance
    likenesses = [
        process.cdist(texts, said, scorer=LCSseq.similarity) / np.sqrt(np.outer(own, theirs)),
        process.cdist(texts, said, scorer=fuzz.partial_ratio) / 100 * shorter,
    ]
    for size in (2, 3, 4):
        ours, runs = ([_runs(text, size) for text in each] for each in (texts, said))
        likenesses.append(np.log1p([[len(one & other) for other in runs] for one in ours]))
    bands = [(low < seconds) & (seconds <= high) for low, high in pairwise(_QUOTED_AGES)]
    return [(likeness * band).max(1) for likeness in likenesses for band in bands]


def _letters(text: str) -> str:
    """Return a text's letters and digits, in one case, one width and one Japanese syllabary."""
    return "".join(filter(str.isalnum, normalize("NFKC", text).lower().translate(_AS_HIRAGANA)))


def _runs(text: str, size: int) -> set[str]:
    return {text[start : start + size] for start in range(len(text) - size + 1)}


def model_features(scores: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    """Return the features that come from the model's scores. They are the first of a row."""
    columns = [scores[name] for name in sorted(scores)]
    if PMI in scores:
        tokens = (scores[SUM] - 1e-9) / (scores[MEAN] - 1e-9)
        columns += [scores[PMI] * tokens**0.5, scores[PMI] / tokens**0.5, np.log(tokens)]
    return columns


def _commonness(counts: PhraseCounts, own: Phrases, texts: Sequence[str]) -> list[np.ndarray]:
    """Tell how usual a comment is. A splice has an unusual joint, and a cut-off an unusual end."""
    seen, _ = counts.look_up(own.hashes)
    given = np.roll(seen, 1, 0)  # the counts of the word and the pair before
    given[own.starts] = counts.comments
    word = (seen[:, WORD] + 0.5) / counts.comments / 10
    pair = (seen[:, PAIR] + 20 * word) / (given[:, WORD] + 20)
    triple = (seen[:, TRIPLE] + 10 * pair) / (given[:, PAIR] + 10)
    columns = [np.log(own.lengths), *np.log1p(counts.look_up(comment_hashes(texts)))]
    for values in (np.log(triple), np.log(triple / word)):
        columns += [
            np.add.reduceat(values, own.starts) / own.lengths,
            np.minimum.reduceat(values, own.starts),
            values[own.starts],
            values[~own.is_word],
        ]
    return columns


def _shared_words(
    counts: PhraseCounts, own: Phrases, earlier: Phrases, in_reach: np.ndarray, fading: np.ndarray
) -> list[np.ndarray]:
    """Compare the candidates' words and pairs with the history's, near and far."""
    terms, columns = np.unique(
        np.concatenate([own.hashes[:, :TRIPLE], earlier.hashes[:, :TRIPLE]]), return_inverse=True
    )
    ours, theirs = np.split(columns.reshape(-1, 2), [len(own.owners)])
    has, had = _presence(own, ours, len(terms)), _presence(earlier, theirs, len(terms))
    seen, videos = counts.look_up(terms)
    rate = np.minimum((seen + 1) / counts.comments, 0.5)  # in a comment of another video
    rarity = -np.log(rate)
    weighted, sizes = has.multiply(rarity).tocsr(), has.getnnz(axis=1)[:, None]

    def largest(values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values[has.indices], has.indptr[:-1])

    nearby = had.T @ in_reach.astype(np.float32)  # [terms, reaches], counts of comments
    # A lift is how much commoner a term is now than in the whole history and in other videos.
    usual = ((nearby[:, -1] + 100 * rate) / (len(in_reach) + 100) + rate)[:, None] / 2
    now = (had.T @ fading) / (fading.sum(0) + 1)
    lift, lift_over_corpus = np.log(0.7 + 0.3 * now / usual), np.log1p(now / rate[:, None])
    # A name is used often in few videos. One that this video lacks belongs to another show.
    foreign = np.log((seen + 1) / (videos + 1)) * rarity * (nearby[:, -1] == 0)

    cosines = (_unit(weighted) @ _unit(had.multiply(rarity).tocsr()).T).toarray()
    return [
        weighted @ (nearby > 0) / (weighted @ np.ones((len(terms), 1))),
        largest(rarity[:, None] * (nearby > 0)),
        has @ lift / np.sqrt(sizes),
        largest(lift),
        has @ lift_over_corpus / sizes,
        largest(foreign),
        has @ rarity / sizes[:, 0],
        *((cosines * weights).max(1) for weights in np.hstack([in_reach, fading]).T),
        np.log1p(cosines**2 @ fading * 10),
    ]


def _presence(phrases: Phrases, columns: np.ndarray, size: int) -> sparse.csr_matrix:
    """Mark each text's words and pairs. An end counts only in a pair, which every text has."""
    rows = np.append(phrases.owners[phrases.is_word], phrases.owners)
    terms = np.append(columns[phrases.is_word, WORD], columns[:, PAIR])
    shape = (len(phrases.lengths), size)
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, terms)), shape).sign()


def _unit(vectors: sparse.csr_matrix) -> sparse.csr_matrix:
    norms = np.sqrt(np.add.reduceat(vectors.data**2, vectors.indptr[:-1]))
    data = vectors.data / np.repeat(norms, np.diff(vectors.indptr))
    return sparse.csr_matrix((data, vectors.indices, vectors.indptr), vectors.shape)
