"""Turning a folder's stored texts into tokens, with a vocabulary from the training split."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from kibitz.corpus.arrays import Ragged, RaggedWriter, Texts
from kibitz.progress import progress
from kibitz.text import Vocabulary
from kibitz.text.tokenizers import CORPUS_TOKENIZERS, PRESPLIT
from kibitz.text.vocabulary import SEPARATOR, SPECIALS, UNK

_CHUNK = 20_000
_FITTING_SAMPLE = 200_000


def write_tokens(
    folder: Path,
    training: Mapping[str, np.ndarray],
    tokenizer_name: str,
    vocab_size: int,
    seed: int,
    dictionary: Sequence[str] | None = None,
    given: Vocabulary | None = None,
) -> Vocabulary:
    """Write `NAME.tokens` for each set of texts in `training`, whose masks mark its training rows.

    Each text is tokenized once, into ids by first sight, which are renumbered when all are counted.
    A `dictionary` is kept whole and in its order, and a `given` vocabulary with its tokenizer too.
    Presplit texts are read from `folder/presplit`.
    """
    fit = CORPUS_TOKENIZERS[tokenizer_name].fit
    tokenizer = given.tokenizer if given else fit(_sample(folder, training, seed), vocab_size)
    presplit = tokenizer_name == PRESPLIT
    source, split = (folder / PRESPLIT, str.split) if presplit else (folder, tokenizer.encode)
    first_sight: dict[str, int] = defaultdict(count().__next__)
    counts: Counter[int] = Counter()

    @lru_cache(maxsize=50_000)  # viewers repeat each other a great deal
    def draft_ids(text: str) -> list[int]:
        return [first_sight[token] for token in split(text)]

    with TemporaryDirectory(dir=folder) as scratch:
        for name, in_training in training.items():
            texts, draft = Texts(source, name), RaggedWriter(Path(scratch), name, np.int32)
            for rows in progress(_chunks(len(texts)), f"Tokenizing {name}"):
                ids = [draft_ids(texts[row]) for row in rows]
                draft.append(list(chain.from_iterable(ids)), list(map(len, ids)))
                counts.update(
                    chain.from_iterable(ids[i] for i in np.flatnonzero(in_training[rows]))
                )

        token_counts = {token: counts[index] for token, index in first_sight.items()}
        if given:
            vocabulary = given
        elif dictionary is None:
            vocabulary = Vocabulary.most_common(tokenizer, token_counts, vocab_size)
        else:
            words = [word for word in dictionary if word not in SPECIALS]
            kept = {word: token_counts.get(word, 0) for word in words}
            vocabulary = Vocabulary(tokenizer, {SEPARATOR: 0} | kept)
        final_ids = np.array([vocabulary.word_ids.get(token, UNK) for token in first_sight])
        for name in training:
            drafted = Ragged.open(Path(scratch), name)
            tokens = RaggedWriter(folder, f"{name}.tokens", np.int32)
            for rows in _chunks(len(drafted)):
                offsets = drafted.offsets[rows.start : rows.stop + 1]
                tokens.append(final_ids[drafted.values[offsets[0] : offsets[-1]]], np.diff(offsets))
    return vocabulary


def _chunks(rows: int) -> list[range]:
    return [range(start, min(start + _CHUNK, rows)) for start in range(0, rows, _CHUNK)]


def _sample(folder: Path, training: Mapping[str, np.ndarray], seed: int) -> Iterator[str]:
    for name, in_training in training.items():
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(in_training))
        yield from map(Texts(folder, name).__getitem__, np.sort(rows[:_FITTING_SAMPLE]))
