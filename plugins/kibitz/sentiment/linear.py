"""Logistic regression on runs of characters, fitted on a user's own labels."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save
from scipy.special import softmax

from kibitz.errors import InputError
from kibitz.sentiment.labeller import SCALES, Labeller, Labels
from kibitz.sentiment.ngrams import Ngrams

FORMAT_VERSION = 1
MANIFEST = "labeller.json"
WEIGHTS = "labeller.safetensors"
DAMAGED = "is damaged; make the folder again with `kibitz label --fit`"


class LinearLabeller(Labeller):
    def __init__(
        self,
        ngrams: Ngrams,
        weights: NDArray[np.float32],  # [features, classes]
        bias: NDArray[np.float32],  # [classes]
        name: str = "linear",
    ) -> None:
        self.ngrams, self.weights, self.bias, self.name = ngrams, weights, bias, name
        # SciPy would otherwise widen the whole matrix again at each call.
        self._wide_weights = weights.astype(np.float64)

    def label(self, texts: Sequence[str], classes: int) -> Labels:
        logits = self.ngrams.transform(texts) @ self._wide_weights + self.bias
        return Labels.from_probabilities(softmax(logits, axis=1), classes)

    @classmethod
    def fit(cls, texts: Sequence[str], indices: Sequence[int]) -> "LinearLabeller":
        """Every class from 0 to the highest must occur in `indices`."""
        from sklearn.linear_model import LogisticRegression  # slow to import; only fitting needs it

        ngrams = Ngrams.fit(texts)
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


def holds_only_a_labeller(folder: Path) -> bool:
    """Whether fitting again may replace the folder, with nothing else of the user's in it."""
    return {path.name for path in folder.iterdir()} <= {MANIFEST, WEIGHTS}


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
