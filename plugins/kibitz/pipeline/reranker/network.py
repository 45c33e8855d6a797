"""This module holds the learned reranker, which judges whether a comment fits its moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from kibitz.errors import InputError
from kibitz.pipeline.records import Context
from kibitz.pipeline.reranker.features import features
from kibitz.pipeline.reranker.phrases import PhraseCounts
from kibitz.storage.additions import Arrays, read_reranker
from kibitz.storage.exported import SavedModel

TRUE, OTHER_MOMENT, OTHER_VIDEO, BROKEN = CLASSES = range(4)  # the classes that it tells apart
# Fitting shows all wrong classes often. These are the log-odds by which each is commoner in use:
# among given candidates, among a model's own comments, and among those that it retrieves.
GIVEN_PRIOR, WRITTEN_PRIOR, RETRIEVED_PRIOR = (0, -3, -4), (0, 0, 1.5), (0, 2, -1)
_WEIGHTS = ("hidden", "hidden_bias", "output", "output_bias")


@dataclass(frozen=True)
class Reranker:
    """A Reranker is a network of one hidden layer, over the rows of `features`."""

    counts: PhraseCounts
    hidden: np.ndarray  # [features, units]
    hidden_bias: np.ndarray
    output: np.ndarray  # [units, classes]
    output_bias: np.ndarray
    reads_speech: bool = False

    def scores(
        self,
        context: Context,
        candidates: Sequence[str],
        model_scores: Mapping[str, np.ndarray],
        priors: ArrayLike = GIVEN_PRIOR,
    ) -> np.ndarray:
        """Return the log-odds that each candidate is a true comment of this moment."""
        rows = features(self.counts, context, candidates, model_scores, self.reads_speech)
        logits = np.maximum(rows @ self.hidden + self.hidden_bias, 0) @ self.output
        logits += self.output_bias
        return logits[:, TRUE] - logsumexp(logits[:, OTHER_MOMENT:] + priors, 1)

    def arrays(self) -> Arrays:
        """Return what is stored. Hashes are stored as signed integers."""
        arrays = {name: vars(self)[name].astype(np.float32) for name in _WEIGHTS}
        return arrays | {name: each.view(np.int32) for name, each in vars(self.counts).items()}

    @classmethod
    def read(cls, path: Path, saved: SavedModel, reads_speech: bool) -> "Reranker":
        try:
            arrays = read_reranker(path, saved.reranker or {})
            counts = (arrays[name].view(np.uint32) for name in ("keys", "counts", "videos"))
            if arrays["output"].shape != (arrays["hidden"].shape[1], len(CLASSES)):
                raise ValueError("its layers do not fit")
            weights = {name: arrays[name] for name in _WEIGHTS}
            return cls(PhraseCounts(*counts), **weights, reads_speech=reads_speech)
        except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
            raise InputError(path, "has a damaged reranker; fit it again") from error
