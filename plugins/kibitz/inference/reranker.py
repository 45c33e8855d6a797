"""This module holds the learned reranker, which judges whether a comment fits its moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from torch import Tensor

from kibitz.errors import InputError
from kibitz.inference.phrase_counts import PhraseCounts
from kibitz.inference.rerank_features import features
from kibitz.inference.suggestion import Prompt

FORMAT_VERSION = 1  # of its tensors, and of the features that they weigh
TRUE, OTHER_MOMENT, OTHER_VIDEO, BROKEN = CLASSES = range(4)  # the classes that it tells apart
# Fitting shows all wrong classes often. These are the log-odds by which each is commoner in use:
# among given candidates, among a model's own comments, and among those that it retrieves.
GIVEN_PRIOR, WRITTEN_PRIOR, RETRIEVED_PRIOR = (0, -3, -4), (0, 0, 1.5), (0, 2, -1)
_WEIGHTS = ("hidden", "hidden_bias", "output", "output_bias")


@dataclass(frozen=True)
class Reranker:
    """A Reranker is a network of one hidden layer, over `rerank_features.features`."""

    counts: PhraseCounts
    hidden: np.ndarray  # [features, units]
    hidden_bias: np.ndarray
    output: np.ndarray  # [units, classes]
    output_bias: np.ndarray

    def scores(
        self,
        prompt: Prompt,
        candidates: Sequence[str],
        model_scores: Mapping[str, np.ndarray],
        priors: ArrayLike = GIVEN_PRIOR,
    ) -> np.ndarray:
        """Return the log-odds that each candidate is a true comment of this moment."""
        rows = features(self.counts, prompt, candidates, model_scores)
        logits = np.maximum(rows @ self.hidden + self.hidden_bias, 0) @ self.output
        logits += self.output_bias
        return logits[:, TRUE] - logsumexp(logits[:, OTHER_MOMENT:] + priors, 1)

    def tensors(self) -> dict[str, Tensor]:
        """Return what a checkpoint or an export stores. Hashes are stored as signed integers."""
        arrays = {name: getattr(self, name).astype(np.float32) for name in _WEIGHTS}
        arrays |= {name: each.view(np.int32) for name, each in vars(self.counts).items()}
        arrays["format_version"] = np.array([FORMAT_VERSION])
        return {name: torch.from_numpy(each) for name, each in arrays.items()}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor], origin: Path) -> "Reranker":
        try:
            if (version := int(tensors["format_version"])) > FORMAT_VERSION:
                raise InputError(origin, f"has a reranker of version {version}; upgrade Kibitz")
            arrays = {name: each.numpy().copy() for name, each in tensors.items()}
            counts = (arrays[name].view(np.uint32) for name in ("keys", "counts", "videos"))
            if arrays["output"].shape != (arrays["hidden"].shape[1], len(CLASSES)):
                raise ValueError("its layers do not fit")
            return cls(PhraseCounts(*counts), *(arrays[name] for name in _WEIGHTS))
        except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
            raise InputError(origin, "has a damaged reranker; fit it again") from error
