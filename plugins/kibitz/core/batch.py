"""This module defines what a model is given: the sizes that the data fixes, and a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kibitz.core.rows import Packing, to_device
from kibitz.corpus.examples import UNKNOWN_AGE
from kibitz.errors import KibitzError
from kibitz.text.vocabulary import EOS, PAD


@dataclass(frozen=True)
class Dimensions:
    """This record tells a model the sizes and the special token ids of its data."""

    vocabulary: int
    sentiments: int = 0  # 0 where the comments have no labels
    frames: int = 0  # 0 where no video has frames
    frame_dim: int = 0
    separator: int = EOS  # the token between a context's comments
    timed: bool = False  # whether examples tell how many comments follow them
    pad: int = PAD  # the id that fills a short row
    eos: int = EOS  # the id that ends a comment, and that a decoder reads first
    speech: bool = False  # whether a context begins with lines of speech
    posts: bool = False  # whether a context is a post, and not a moment of a video

    def required_sentiments(self) -> int:
        if not self.sentiments:
            raise KibitzError(
                "this model learns from sentiment labels, and this data has none; make the folder "
                "with `kibitz prepare`, and train without --reverse"
            )
        return self.sentiments


@dataclass(frozen=True)
class Batch:
    """A Batch is a model's input. Tokens are padded on the right; only `context` is required."""

    context: Tensor  # [batch, context tokens]
    ages: Tensor | None = None  # [batch, context tokens], in seconds, or UNKNOWN_AGE
    frames: Tensor | None = None  # [batch, frames, frame_dim]
    has_frame: Tensor | None = None  # [batch, frames]
    seconds: Tensor | None = None  # [batch], the moment's time in its video
    groups: Tensor | None = None  # [batch], equal for examples of one video or post
    previous: Tensor | None = None  # [batch, comment tokens], the comment shifted right
    comment: Tensor | None = None  # [batch, comment tokens]
    comment_lengths: np.ndarray | None = None  # [batch], kept on the CPU
    sentiment: Tensor | None = None  # [batch]
    following: Tensor | None = None  # [batch], the number of comments in the next few seconds
    seeds: list[int] | None = None  # each example's own seed, for generation
    caches: list[Any] | None = None  # each example's `HistoryCache`, if any has one
    prefaces: list[Any] | None = None  # each example's `preface`, if any has one
    host_tokens: tuple[np.ndarray, ...] = ()  # `context` and `comment`, kept on the CPU
    is_speech: Tensor | None = None  # [batch, context tokens]
    # [batch], on the CPU: the number of each row's context, if neighbouring rows may share one
    context_index: np.ndarray | None = None

    @classmethod
    def from_sample(cls, sample: Mapping[str, Any]) -> "Batch":
        return cls(
            context=sample["net_input"]["src_tokens"],
            previous=sample["net_input"].get("prev_output_tokens"),
            comment=sample.get("target"),
            **sample.get("moment", {}),
        )

    def inputs(self, rows: Sequence[int] | np.ndarray) -> "Batch":
        """Return the given rows without their comments."""
        index = to_device(rows, self.context.device)
        names = ("context", "ages", "frames", "has_frame", "seconds", "groups", "is_speech")
        inputs: dict[str, Any] = {name: getattr(self, name) for name in names}
        inputs |= {name: each[index] for name, each in inputs.items() if each is not None}
        return Batch(**inputs)

    def distinct(self) -> "Batch":
        """Return one row of inputs for each number in `context_index`."""
        if self.context_index is None:
            return self
        return self.inputs(np.unique(self.context_index, return_index=True)[1])

    def context_rows(self) -> Tensor:
        """Return, on the CPU, the row of `distinct()` that holds each comment's context."""
        index = self.context_index
        return torch.arange(len(self.context)) if index is None else torch.from_numpy(index)

    def context_ages(self) -> Tensor:
        return torch.full_like(self.context, UNKNOWN_AGE) if self.ages is None else self.ages

    def speech_mask(self) -> Tensor:
        """Return a [batch, context tokens] mask, which is true on the tokens of speech."""
        return torch.zeros_like(self.context).bool() if self.is_speech is None else self.is_speech

    def tokens_on_host(self) -> tuple[np.ndarray, ...]:
        """Return `context`, and `comment` if there is one, without waiting for a GPU."""
        if self.host_tokens and not self.context.is_cpu:
            return self.host_tokens
        return tuple(t.cpu().numpy() for t in (self.context, self.comment) if t is not None)

    def packing(self, rows: np.ndarray | slice = slice(None)) -> Packing:
        """Return the layout of the comments' tokens, or of those in the given `rows`."""
        assert self.comment_lengths is not None
        return Packing.of_lengths(self.comment_lengths[rows], self.context.device)
