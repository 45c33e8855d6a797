"""This labeller is a logistic regression on character n-grams, fitted on a user's own labels."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save
from scipy.sparse import csr_array
from scipy.special import softmax

from kibitz.errors import InputError
from kibitz.sentiment.labeller import SCALES, Labeller, Labels

FORMAT_VERSION = 1
MANIFEST = "labeller.json"
WEIGHTS = "labeller.safetensors"
DAMAGED = "is damaged; make a new folder with `kibitz label --fit`"

MAX_NGRAM = 3
CODE_POINT_BITS = 21


class LinearLabeller(Labeller):
    """A LinearLabeller is what `kibitz label --fit` trains, and saves as a folder."""

    def __init__(
        self,
        ngrams: "Ngrams",
        weights: NDArray[np.float32],  # [features, classes]
        bias: NDArray[np.float32],  # [classes]
        name: str = "linear",
    ) -> None:
        self.ngrams, self.weights, self.bias, self.name = ngrams, weights, bias, name
        # SciPy would otherwise convert the whole matrix to float64 at each call.
        self._weights64 = weights.astype(np.float64)

    def label(self, texts: Sequence[str], classes: int) -> Labels:
        return Labels.from_probabilities(self.probabilities(texts), classes)

    def probabilities(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """Return [texts, the classes that it was fitted on]."""
        return softmax(self.ngrams.transform(texts) @ self._weights64 + self.bias, axis=1)

    @classmethod
    def fit(
        cls, texts: Sequence[str], indices: Sequence[int], max_features: int | None = None
    ) -> "LinearLabeller":
        """Train a labeller. Every class from 0 to the highest must occur in `indices`."""
        from sklearn.linear_model import LogisticRegression  # slow to import; only fitting needs it

        ngrams = Ngrams.fit(texts, max_features)
        # Balanced, because the share of each class in the labelled texts says little about the
        # comments that will be labelled.
        model = LogisticRegression(C=3, class_weight="balanced", solver="newton-cg")
        model.fit(ngrams.transform(texts), indices)
        weights, bias = model.coef_, model.intercept_
        if len(model.classes_) == 2:  # scikit-learn keeps only the second class's log-odds
            weights, bias = np.vstack([0 * weights, weights]), np.append(0, bias)
        return cls(ngrams, np.ascontiguousarray(weights.T, np.float32), bias.astype(np.float32))

    def save(self, folder: Path) -> None:
        manifest = {"format_version": FORMAT_VERSION, "classes": SCALES[len(self.bias)]}
        (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
        arrays: dict[str, np.ndarray] = {"keys": self.ngrams.keys, "idf": self.ngrams.idf}
        (folder / WEIGHTS).write_bytes(save({**arrays, "weights": self.weights, "bias": self.bias}))

    @classmethod
    def load(cls, folder: Path) -> "LinearLabeller":
        classes = _read_class_count(folder / MANIFEST)
        try:
            arrays = load((folder / WEIGHTS).read_bytes())
            keys, idf, weights, bias = (arrays[key] for key in ("keys", "idf", "weights", "bias"))
        except (FileNotFoundError, SafetensorError, KeyError) as error:
            raise InputError(folder / WEIGHTS, DAMAGED) from error
        features = keys.size
        if not (
            (keys.shape, idf.shape) == ((features,), (features,))
            and (weights.shape, bias.shape) == ((features, classes), (classes,))
            and features > 0
            and (np.diff(keys) > 0).all()
            and all(np.isfinite(array).all() for array in (idf, weights, bias))
        ):
            raise InputError(folder / WEIGHTS, DAMAGED)
        return cls(Ngrams(keys, idf), weights, bias, f"linear:{folder.resolve().name}")


def is_linear_labeller(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() or (folder / WEIGHTS).is_file()


def is_labeller_file(path: Path) -> bool:
    """Return whether fitting wrote this file, so that fitting again may replace it."""
    try:
        _read_class_count(path.with_name(MANIFEST))
    except InputError:
        return False
    return path.name in (MANIFEST, WEIGHTS)


def _read_class_count(path: Path) -> int:
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                path,
                f"has format version {version}, and this Kibitz reads up to {FORMAT_VERSION}; "
                "upgrade Kibitz, or fit the labeller again",
            )
        return len(manifest["classes"])
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise InputError(path, DAMAGED) from error


@dataclass(frozen=True)
class Ngrams:
    """This class computes the TF-IDF vectors of character 1- to 3-grams, with NumPy.

    A code point takes 21 bits, so an n-gram is one integer and the vocabulary is a sorted array.
    scikit-learn's `TfidfVectorizer` gives the same vectors, but counts in a Python loop and takes 3
    times the CPU time (7.2 s against 2.4 s for 50,000 texts of 32 characters on average). Using its
    `TfidfTransformer` just for the weights would add 1 ms to each call and 0.6 s of imports.
    """

    keys: NDArray[np.int64]  # [features], ascending
    idf: NDArray[np.float32]  # [features]

    @classmethod
    def fit(cls, texts: Sequence[str], max_features: int | None = None) -> "Ngrams":
        keys, counts = _count_ngrams(texts)
        document_frequency = np.bincount(counts.indices, minlength=len(keys))
        # Most 2-grams and 3-grams occur in only one text. Those are noise, so they are dropped.
        kept = (document_frequency > 1) | (keys < 1 << CODE_POINT_BITS)
        if max_features:
            kept[np.argsort(-document_frequency, kind="stable")[max_features:]] = False
        idf = 1 + np.log((1 + len(texts)) / (1 + document_frequency[kept]))
        return cls(keys[kept], idf.astype(np.float32))

    def transform(self, texts: Sequence[str]) -> csr_array:
        """Return [texts, features]. Each row has norm 1, or 0 if it has no known n-gram."""
        keys, counts = _count_ngrams(texts)
        place = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        found = counts.tocoo()
        known = (self.keys[place] == keys)[found.col]
        rows, features = found.row[known], place[found.col[known]]
        values = (1 + np.log(found.data[known])) * self.idf[features]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        cells = rows.astype(np.int32), features.astype(np.int32)
        return csr_array((values, cells), shape=(len(texts), len(self.keys)))


def _count_ngrams(texts: Sequence[str]) -> tuple[NDArray[np.int64], csr_array]:
    """Return the distinct n-grams' keys in ascending order, and their [texts, n-grams] counts."""
    texts = [" ".join(normalize("NFC", text).lower().split()) for text in texts]
    joined = "".join(texts).encode("utf-32-le", "surrogatepass")
    # Code points start from 1, so that n-grams of different lengths never share a key.
    points = np.frombuffer(joined, "<u4").astype(np.int64) + 1
    text_of = np.repeat(np.arange(len(texts)), [len(text) for text in texts])

    ngram, ngrams, rows = points, [points], [text_of]
    for extra in range(1, MAX_NGRAM):
        ngram = ngram[:-1] << CODE_POINT_BITS | points[extra:]
        within_one_text = text_of[:-extra] == text_of[extra:]
        ngrams.append(ngram[within_one_text])
        rows.append(text_of[extra:][within_one_text])

    keys, columns = np.unique(np.concatenate(ngrams), return_inverse=True)
    cells = np.concatenate(rows), columns
    return keys, csr_array((np.ones(len(columns)), cells), shape=(len(texts), len(keys)))
