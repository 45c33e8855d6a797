"""What goes into a model, and what it hands to a criterion."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kibitz.errors import KibitzError
from kibitz.layers.gaussians import Gaussian, mix
from kibitz.layers.packing import Packing
from kibitz.text.vocabulary import EOS

UNKNOWN_AGE = 2**30
_ACTIVE_VARIANCE = 0.01


@dataclass(frozen=True)
class Dimensions:
    """The sizes that the data fixes for a model."""

    vocabulary: int
    sentiments: int = 0  # 0 where the comments have no labels
    frames: int = 0  # 0 where no video has frames
    frame_dim: int = 0
    separator: int = EOS  # the token between a context's comments
    timed: bool = False  # whether examples tell how many comments follow them

    def required_sentiments(self) -> int:
        if not self.sentiments:
            raise KibitzError(
                "this model learns from sentiment labels, and this data has none; make the folder "
                "with `kibitz prepare`, and train without --reverse"
            )
        return self.sentiments


@dataclass(frozen=True)
class Batch:
    """Token tensors are padded on the right. Only `context` is always there."""

    context: Tensor  # [batch, context tokens]
    ages: Tensor | None = None  # [batch, context tokens], in seconds, or UNKNOWN_AGE
    frames: Tensor | None = None  # [batch, frames, frame_dim]
    has_frame: Tensor | None = None  # [batch, frames]
    seconds: Tensor | None = None  # [batch]
    groups: Tensor | None = None  # [batch], equal for examples of one video or post
    previous: Tensor | None = None  # [batch, comment tokens], the comment shifted right
    comment: Tensor | None = None  # [batch, comment tokens]
    comment_lengths: np.ndarray | None = None  # [batch], on the host
    sentiment: Tensor | None = None  # [batch]
    following: Tensor | None = None  # [batch], comments in the next few seconds
    seeds: list[int] | None = None

    @classmethod
    def from_sample(cls, sample: Mapping[str, Any]) -> "Batch":
        return cls(
            context=sample["net_input"]["src_tokens"],
            previous=sample["net_input"].get("prev_output_tokens"),
            comment=sample.get("target"),
            **sample.get("moment", {}),
        )

    def context_ages(self) -> Tensor:
        return torch.full_like(self.context, UNKNOWN_AGE) if self.ages is None else self.ages

    def packing(self, passes: int = 1) -> Packing:
        """Of the comments, or of so many copies of the batch, one after another."""
        assert self.comment_lengths is not None
        return Packing.of_lengths(np.tile(self.comment_lengths, passes), self.context.device)


@dataclass(frozen=True)
class Copying:
    """A word's probability is `written` times the vocabulary's, plus `copied`."""

    written: Tensor  # [real tokens], the log of the share that is left to the vocabulary
    copied: Tensor  # [real tokens], the log-probability of copying the target from the context


@dataclass(frozen=True)
class WordScores:
    """Logits kept as their factors, so that a loss need never hold all of them at once."""

    features: Tensor  # [real tokens, width]
    weight: Tensor  # [vocabulary, width]
    bias: Tensor  # [vocabulary]
    targets: Tensor  # [real tokens]
    copying: Copying | None = None

    @classmethod
    def of(cls, layer: Any, features: Tensor, targets: Tensor) -> "WordScores":
        """For an output `layer` with a weight, and perhaps a bias."""
        bias = getattr(layer, "bias", None)
        bias = layer.weight.new_zeros(len(layer.weight)) if bias is None else bias
        return cls(features, layer.weight, bias, targets)

    def logits(self) -> Tensor:
        return F.linear(self.features, self.weight, self.bias)


@dataclass(frozen=True)
class Latent:
    """One level of latent variables; both Gaussians are [rows, ..., latent]."""

    posterior: Gaussian
    prior: Gaussian
    weights: Tensor | None = None  # [rows, components], where the middle axis is a mixture's
    sample: Tensor | None = None  # from the posterior: the one that the words were scored under
    per_token: bool = False  # whether its rows are the packed tokens, and not the comments

    def kl(self) -> Tensor:
        """[rows]. A mixture's components are weighted by the sentiment (So-TVAE's Eq. 19)."""
        return self._weighted(self.posterior.kl(self.prior).unsqueeze(-1)).squeeze(-1)

    def log_ratio(self) -> Tensor:
        """[rows], the log of the prior's density over the posterior's, at `sample`."""
        assert self.sample is not None
        ratio = self.prior.log_density(self.sample) - self.posterior.log_density(self.sample)
        return self._weighted(ratio.unsqueeze(-1)).squeeze(-1)

    def active_units(self) -> Tensor:
        """How many dimensions of the posterior mean move from one row to another."""
        offsets = self._weighted(self.prior.standardized(self.posterior.mean)).detach()
        return (offsets.var(0, correction=0) > _ACTIVE_VARIANCE).sum().float()

    def _weighted(self, values: Tensor) -> Tensor:
        return values if self.weights is None else mix(values, self.weights)


@dataclass(frozen=True)
class Codes:
    """Each post and its comment as points of one space, [batch, size]."""

    post: Tensor
    comment: Tensor


@dataclass(frozen=True)
class Order:
    """A guess at which of two clips came first; all are [batch]."""

    logits: Tensor
    first_is_earlier: Tensor
    asked: Tensor  # false where the context has no two clips


@dataclass(frozen=True)
class ModelOutput:
    words: WordScores | None  # None from a model that only ranks
    latents: Mapping[str, Latent]  # by the name under which the level's KL is logged
    passes: int = 1  # how many times `words` goes through the batch; their losses are averaged
    sentiment_logits: Tensor | None = None  # [batch, sentiments]
    comment_sentiment_logits: Tensor | None = None  # the same, from the comment's own words
    pace: Tensor | None = None  # [batch], the log of the expected `following`
    bag_of_words: WordScores | None = None  # a row for each comment; its targets are padded rows
    auxiliary: WordScores | None = None  # each token again, from its own latent alone
    codes: Codes | None = None
    order: Order | None = None
    matches: Tensor | None = None  # [batch, 2], each context's score for its comment and a decoy
