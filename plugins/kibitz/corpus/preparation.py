"""This module holds the steps that prepare every corpus: labelling, storing and tokenizing."""

import logging
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from kibitz.corpus import moments, threads
from kibitz.corpus.arrays import ArrayWriter, Ragged, RaggedWriter, Texts, TextWriter, open_array
from kibitz.corpus.profile import Profile, is_prepared_file, list_own_files
from kibitz.corpus.splits import TRAIN
from kibitz.corpus.summary import Summary
from kibitz.errors import InputError, KibitzError
from kibitz.media.encoders import DEFAULT_ENCODER, FrameEncoder, load_encoder
from kibitz.outputs import atomic_folder
from kibitz.progress import progress
from kibitz.sentiment import class_index, class_names, load_labeller
from kibitz.text import Vocabulary
from kibitz.text.tokenizers import CORPUS_TOKENIZERS, PRESPLIT, unsplit
from kibitz.text.vocabulary import SEPARATOR, SPECIALS, UNK

logger = logging.getLogger(__name__)

MIN_VOCAB_SIZE = 16
_COMMENT_TOKENS = {each.TASK: each.COMMENT_TOKENS for each in (moments, threads)}
_CHUNK = 20_000
_SCORE = re.compile(r"[-+]?\d*[.,]\d+(?:e-\d+)?")
_MAX_WRONG_LABELS = 0.05  # of a file's labels; more suggest other classes, not slips in typing
_FITTING_SAMPLE = 200_000  # the most texts of each set that a tokenizer is fitted on


@dataclass(frozen=True)
class Settings:
    """These are the options that all `kibitz prepare` commands share."""

    tokenizer: str = "jieba"
    vocab_size: int = 30_000
    labeller: str | None = None
    classes: int = 3
    seed: int = 1
    like: Profile | None = None  # a trained model's, whose vocabulary and frame encoder are used

    def __post_init__(self) -> None:
        class_names(self.classes)
        if self.tokenizer not in CORPUS_TOKENIZERS:
            choices = ", ".join(CORPUS_TOKENIZERS)
            raise KibitzError(f"no tokenizer {self.tokenizer!r}; choose {choices}")
        if self.vocab_size < MIN_VOCAB_SIZE:
            raise KibitzError(f"the vocabulary size must be at least {MIN_VOCAB_SIZE}")
        if self.seed < 0:
            raise KibitzError("the seed cannot be negative")


class InputComment(Protocol):
    """This is what preparation needs from a comment, whichever file format it came from."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def text(self) -> str: ...
    @property
    def sentiment(self) -> int | str | None: ...
    @property
    def line(self) -> int | None: ...


Input = TypeVar("Input", bound=InputComment)


@contextmanager
def preparing(out: Path, settings: Settings, inputs: Sequence[Path]) -> Iterator["Preparation"]:
    """Yield a Preparation whose folder replaces `out` if the block raises no error."""
    for path in inputs:
        if path.resolve().is_relative_to(out.resolve()):
            raise InputError(out, f"would be replaced, but holds {path}; name another folder")
    with atomic_folder(out, is_ours=is_prepared_file) as folder:
        yield Preparation(folder, settings)
        list_own_files(folder)


class Preparation:
    """A Preparation fills a prepared folder. Only the comments being added are in memory."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self.settings = settings
        self.skipped: Counter[str] = Counter()
        self._labeller = load_labeller(settings.labeller)
        self.encoder_name: str | None = None  # stays None for ready-made features
        self._encoder_fingerprint: tuple[float, ...] = ()
        self._model_labelled = 0
        self._writers: dict[tuple[Path, str], TextWriter] = {}
        self._labels = ArrayWriter(folder, "labels", np.int8)
        self._presplit = settings.tokenizer == PRESPLIT
        if self._presplit:
            (folder / PRESPLIT).mkdir()

    def load_encoder(self, name: str | None) -> FrameEncoder:
        """Load the frame encoder, and note it for the profile. A model to match fixes it."""
        like = self.settings.like
        if like and like.frame_dim:
            encoder = like.load_encoder(name)
            self.encoder_name = like.frame_encoder and encoder.name
            self._encoder_fingerprint = like.encoder_fingerprint
        else:
            encoder = load_encoder(name or DEFAULT_ENCODER)
            self.encoder_name, self._encoder_fingerprint = encoder.name, encoder.fingerprint
        return encoder

    def describe_features(self, width: int) -> str:
        return f"by {self.encoder_name}" if self.encoder_name else f"{width:,} features each"

    def add_texts(self, name: str, texts: Sequence[str]) -> Sequence[str]:
        """Append to the set of texts called `name`, and return them with presplit words joined."""
        if self._presplit:
            self._writer(self.folder / PRESPLIT, name).append(texts)
            texts = list(map(unsplit, texts))
        self._writer(self.folder, name).append(texts)
        return texts

    def _writer(self, folder: Path, name: str) -> TextWriter:
        if (folder, name) not in self._writers:
            self._writers[folder, name] = TextWriter(folder, name)
        return self._writers[folder, name]

    def add_comments(self, comments: Sequence[InputComment], origin: Path) -> None:
        """Store comments with their classes. A label in the input wins over the labeller."""
        labels = np.array([self._given_label(comment, origin) for comment in comments])
        stored = self.add_texts("comments", [comment.text for comment in comments])
        unlabelled = np.flatnonzero(labels < 0)
        if len(unlabelled):
            texts = [stored[row] for row in unlabelled]
            labels[unlabelled] = self._labeller.label(texts, self.settings.classes).index
            self._model_labelled += len(unlabelled)
        self._labels.append(labels)

    def without_wrong_labels(self, comments: Sequence[Input], origin: Path) -> list[Input]:
        """Skip and count a file's comments whose label is no class. If many are, refuse it."""
        labels = [str(each.sentiment) for each in comments if each.sentiment is not None]
        if sum(bool(_SCORE.fullmatch(label)) for label in labels) > len(labels) / 10:
            logger.warning("%s: its sentiments are scores, not classes, and are ignored", origin)
            return [replace(comment, sentiment=None) for comment in comments]
        kept, errors = [], []
        for comment in comments:
            try:
                self._given_label(comment, origin)
                kept.append(comment)
            except InputError as error:
                errors.append(error)
        if errors:
            labelled = len(labels)
            problem = f"{errors[0].problem} ({len(errors):,} of {labelled:,} labels are wrong)"
            if not kept or len(errors) > max(1, _MAX_WRONG_LABELS * labelled):
                raise InputError(origin, f"{problem}; check --classes", errors[0].line)
            logger.warning("skipped %s", InputError(origin, problem, errors[0].line))
            self.skipped["unknown label"] += len(errors)
        return kept

    def _given_label(self, comment: InputComment, origin: Path) -> int:
        if comment.sentiment is None:
            return -1
        try:
            return class_index(comment.sentiment, self.settings.classes)
        except KibitzError as error:
            raise InputError(origin, str(error), comment.line) from error

    def finish(
        self,
        task: str,
        splits: Mapping[str, np.ndarray],
        frame_dim: int = 0,
        dictionary: Sequence[str] | None = None,
        **choices: int | str,
    ) -> Summary:
        """Tokenize, and write `meta.json`. `splits` has each row's split, by set of texts."""
        settings = self.settings
        ArrayWriter(self.folder, "splits", np.int8).append(splits["comments"])
        training = {name: rows == TRAIN for name, rows in splits.items()}
        vocabulary = _write_tokens(self.folder, training, settings, dictionary)
        profile = Profile(
            task,
            vocabulary,
            class_names(settings.classes),
            frame_encoder=self.encoder_name if frame_dim else None,
            frame_dim=frame_dim,
            encoder_fingerprint=self._encoder_fingerprint if frame_dim else (),
        )
        if settings.like and profile.has_other_encoder(settings.like):
            raise KibitzError(
                f"the --like model takes {settings.like.describe_features()}, and this data has "
                f"{profile.describe_features()}"
            )
        labeller = self._labeller.name if self._model_labelled else None
        source = settings.labeller
        if source and Path(source).exists():  # `evaluate` must find it from any working folder
            source = str(Path(source).resolve())
        profile.write(
            self.folder,
            {name: value for name, value in vars(settings).items() if name != "like"}
            | choices
            | {
                "tokenizer": vocabulary.tokenizer.name,
                "labeller": labeller,
                "labeller_source": source,
                "kibitz": version("kibitz"),
            },
        )

        summary = Summary()
        summary.add_splits("comments", splits["comments"])
        summary.add_skipped(self.skipped)
        tokens = Ragged.open(self.folder, "comments.tokens")
        summary.add_vocabulary(vocabulary, tokens, training["comments"])
        summary.add_lengths(tokens.lengths()[training["comments"]], _COMMENT_TOKENS[task])
        if not settings.like:
            summary.check_for_cut_words(vocabulary)
            if dictionary is None and len(vocabulary) < settings.vocab_size:
                summary.facts["vocabulary"] += (
                    f". The texts fill only {len(vocabulary):,} of --vocab-size "
                    f"{settings.vocab_size:,}"
                )
        if self._presplit:
            shutil.rmtree(self.folder / PRESPLIT)
            summary.add_tokenizer_agreement(vocabulary, Texts(self.folder, "comments"), tokens)
        labels = open_array(self.folder, "labels")
        summary.add_classes(profile.sentiments, labels[training["comments"]])
        summary.add_labels(len(labels) - self._model_labelled, self._model_labelled, self._labeller)
        return summary


def _write_tokens(
    folder: Path,
    training: Mapping[str, np.ndarray],
    settings: Settings,
    dictionary: Sequence[str] | None,
) -> Vocabulary:
    """Write `NAME.tokens` for each set of texts in `training`, whose masks mark its training rows.

    Each text is tokenized once, into draft ids in order of first occurrence. The ids are renumbered
    when all tokens are counted. A `dictionary` is kept whole and in its order. So is a --like
    model's vocabulary, with its tokenizer. Presplit texts are read from `folder/presplit`.
    """
    given, vocab_size = settings.like.vocabulary if settings.like else None, settings.vocab_size
    fit = CORPUS_TOKENIZERS[settings.tokenizer].fit
    tokenizer = (
        given.tokenizer if given else fit(_sample(folder, training, settings.seed), vocab_size)
    )
    presplit = settings.tokenizer == PRESPLIT
    source, split = (folder / PRESPLIT, str.split) if presplit else (folder, tokenizer.encode)
    draft_id_of: dict[str, int] = defaultdict(count().__next__)
    counts: Counter[int] = Counter()

    @lru_cache(maxsize=50_000)  # viewers repeat each other a great deal
    def draft_ids(text: str) -> list[int]:
        return [draft_id_of[token] for token in split(text)]

    with TemporaryDirectory(dir=folder) as scratch:
        for name, in_training in training.items():
            texts, draft = Texts(source, name), RaggedWriter(Path(scratch), name, np.int32)
            for rows in progress(_chunks(len(texts)), f"Tokenizing {name}"):
                ids = [draft_ids(texts[row]) for row in rows]
                draft.append(list(chain.from_iterable(ids)), list(map(len, ids)))
                counts.update(
                    chain.from_iterable(ids[i] for i in np.flatnonzero(in_training[rows]))
                )

        token_counts = {token: counts[index] for token, index in draft_id_of.items()}
        if given:
            vocabulary = given
        elif dictionary is None:
            vocabulary = Vocabulary.most_common(tokenizer, token_counts, vocab_size)
        else:
            words = [word for word in dictionary if word not in SPECIALS]
            kept = {word: token_counts.get(word, 0) for word in words}
            vocabulary = Vocabulary(tokenizer, {SEPARATOR: 0} | kept)
        final_ids = np.array([vocabulary.word_ids.get(token, UNK) for token in draft_id_of])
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
