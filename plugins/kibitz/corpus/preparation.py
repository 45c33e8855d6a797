"""The steps that every kind of corpus goes through on its way into a prepared folder."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import numpy as np

from kibitz.corpus.arrays import ArrayWriter, Ragged, Texts, TextWriter, open_array
from kibitz.corpus.profile import Profile, read_meta
from kibitz.corpus.splits import TRAIN
from kibitz.corpus.summary import Summary
from kibitz.corpus.tokens import write_tokens
from kibitz.errors import InputError, KibitzError
from kibitz.outputs import whole_folder
from kibitz.sentiment import class_index, class_names, load_labeller
from kibitz.text import Vocabulary
from kibitz.text.tokenizers import CORPUS_TOKENIZERS, PRESPLIT, unsplit

MIN_VOCAB_SIZE = 16


@dataclass(frozen=True)
class Settings:
    tokenizer: str = "jieba"
    vocab_size: int = 30_000
    labeller: str | None = None
    classes: int = 3
    seed: int = 1
    vocabulary: Vocabulary | None = None  # a trained model's, in place of a new one

    def __post_init__(self) -> None:
        class_names(self.classes)
        if self.tokenizer not in CORPUS_TOKENIZERS:
            choices = ", ".join(CORPUS_TOKENIZERS)
            raise KibitzError(f"no tokenizer {self.tokenizer!r}; choose {choices}")
        if self.vocab_size < MIN_VOCAB_SIZE:
            raise KibitzError(f"the vocabulary size must be at least {MIN_VOCAB_SIZE}")
        if self.seed < 0:
            raise KibitzError("the seed cannot be negative")


class Written(Protocol):
    """A comment as a reader returns it."""

    @property
    def text(self) -> str: ...
    @property
    def sentiment(self) -> int | str | None: ...
    @property
    def line(self) -> int | None: ...


class Preparation:
    """A prepared folder in the making. Only the comments being added are held in memory."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder = folder
        self.settings = settings
        self.skipped: Counter[str] = Counter()
        self._labeller = load_labeller(settings.labeller)
        self._model_labelled = 0
        self._writers: dict[tuple[Path, str], TextWriter] = {}
        self._labels = ArrayWriter(folder, "labels", np.int8)
        self._presplit = settings.tokenizer == PRESPLIT
        if self._presplit:
            (folder / PRESPLIT).mkdir()

    def add_texts(self, name: str, texts: Sequence[str]) -> Sequence[str]:
        """Append to a set of texts, and return them as people read them."""
        if self._presplit:
            self._writer(self.folder / PRESPLIT, name).append(texts)
            texts = list(map(unsplit, texts))
        self._writer(self.folder, name).append(texts)
        return texts

    def _writer(self, folder: Path, name: str) -> TextWriter:
        if (folder, name) not in self._writers:
            self._writers[folder, name] = TextWriter(folder, name)
        return self._writers[folder, name]

    def add_comments(self, comments: Sequence[Written], origin: Path) -> None:
        """Store comments with their classes. A label in the input wins over the labeller."""
        labels = np.array([self._given_label(comment, origin) for comment in comments])
        stored = self.add_texts("comments", [comment.text for comment in comments])
        unlabelled = np.flatnonzero(labels < 0)
        if len(unlabelled):
            texts = [stored[row] for row in unlabelled]
            labels[unlabelled] = self._labeller.label(texts, self.settings.classes).index
            self._model_labelled += len(unlabelled)
        self._labels.append(labels)

    def _given_label(self, comment: Written, origin: Path) -> int:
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
        frame_encoder: str | None = None,
        frame_dim: int = 0,
        dictionary: Sequence[str] | None = None,
        **choices: int | str,
    ) -> Summary:
        """Tokenize and describe the folder. `splits` has each set of texts' split, row by row."""
        settings = self.settings
        ArrayWriter(self.folder, "splits", np.int8).append(splits["comments"])
        training = {name: rows == TRAIN for name, rows in splits.items()}
        vocabulary = write_tokens(
            self.folder,
            training,
            settings.tokenizer,
            settings.vocab_size,
            settings.seed,
            dictionary,
            settings.vocabulary,
        )
        profile = Profile(task, vocabulary, class_names(settings.classes), frame_encoder, frame_dim)
        labeller = self._labeller.name if self._model_labelled else None
        profile.write(
            self.folder,
            {name: value for name, value in vars(settings).items() if name != "vocabulary"}
            | choices
            | {
                "tokenizer": vocabulary.tokenizer.name,
                "labeller": labeller,
                "labeller_source": _findable(settings.labeller),
                "kibitz": version("kibitz"),
            },
        )

        summary = Summary()
        summary.add_splits("comments", splits["comments"])
        summary.add_skipped(self.skipped)
        tokens = Ragged.open(self.folder, "comments.tokens")
        summary.add_vocabulary(vocabulary, tokens.values)
        if self._presplit:
            shutil.rmtree(self.folder / PRESPLIT)
            summary.add_splitting(vocabulary, Texts(self.folder, "comments"), tokens)
        labels = open_array(self.folder, "labels")
        summary.add_classes(profile.sentiments, labels[training["comments"]])
        summary.add_labels(len(labels) - self._model_labelled, self._model_labelled, self._labeller)
        return summary


def _findable(spec: str | None) -> str | None:
    """So that `evaluate` finds the labeller from any working folder."""
    return str(Path(spec).resolve()) if spec and Path(spec).exists() else spec


@contextmanager
def preparing(out: Path, settings: Settings, inputs: Sequence[Path]) -> Iterator[Preparation]:
    for path in inputs:
        if path.resolve().is_relative_to(out.resolve()):
            raise InputError(out, f"would be replaced, but holds {path}; name another folder")
    with whole_folder(out, is_ours=_holds_only_prepared_files) as folder:
        yield Preparation(folder, settings)


def _holds_only_prepared_files(folder: Path) -> bool:
    """Checkpoints or notes that a user has put there must not go when the data is replaced."""
    ours = ("meta.json", "dict.txt", "tokenizer.model")
    return read_meta(folder) is not None and all(
        path.name in ours or path.suffix == ".npy" or path.name.startswith(".DS_Store")
        for path in folder.iterdir()
    )
