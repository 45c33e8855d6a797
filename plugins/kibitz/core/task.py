"""This module defines what a model needs of its task, with no data and no trainer.

That is the vocabulary, and the flags that shape an input. The tasks of `training` extend these.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from fairseq.data import Dictionary
from fairseq.dataclass import FairseqDataclass
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import FairseqTask

from kibitz.core.batch import Dimensions
from kibitz.core.stock import check_model
from kibitz.corpus import moments, threads
from kibitz.corpus.moments import Window
from kibitz.corpus.profile import Profile
from kibitz.corpus.threads import with_eos
from kibitz.corpus.tokens import as_target
from kibitz.formats import clean_text
from kibitz.options import checked, option


@dataclass
class Inputs(FairseqDataclass):
    """These flags shape a model's input, so they are stored with it."""

    context_dropout: float = option(
        0.0, "share of training examples with no input at all, which `pmi` scoring needs", 0, 1
    )
    end_cut_candidates: bool = option(
        False, "score a cut comment with an end token, as the first release trained it"
    )


@dataclass
class VideoInputs(Inputs):
    """These flags say how much of a video one example holds."""

    context_comments: int = option(5, "earlier comments in a context", 0)
    frames: int = option(5, "frames in a moment, one a second, up to its own; 0 uses none", 0)
    max_comment_tokens: int = option(moments.COMMENT_TOKENS, "longer comments are cut to this", 1)
    max_context_tokens: int = option(100, "a longer context keeps its end", 1)
    speech: bool = option(False, "read the lines that were just said, if the data has any")
    speech_lines: int = option(8, "earlier lines in a context; 0 reads no speech", 0, 1000)


@dataclass
class PostInputs(Inputs):
    """These flags shape a post and its reply."""

    max_context_tokens: int = option(100, "a longer post keeps its start", 1)
    max_comment_tokens: int = option(threads.COMMENT_TOKENS, "longer comments are cut to this", 1)
    images: int = option(15, "a post with more keeps its first; 0 uses none", 0, 1000)
    reverse: bool = option(False, "learn to write the post from the comment, for --mmi-model")


class ModelTask(FairseqTask):
    """This task builds a model, and tells the sizes and the tokens of what it reads."""

    cfg: Any
    name: ClassVar[str]
    config_class: ClassVar[type[FairseqDataclass]]
    inputs_class: ClassVar[type[Inputs]]  # the part of the config that a checkpoint stores

    def __init__(self, cfg: Any, profile: Profile) -> None:
        super().__init__(checked(self.config_class, cfg))
        self.profile = profile

    def __getstate__(self) -> dict[str, Any]:
        """Leave out fairseq's `state`, which these tasks do not use and pickle cannot rebuild."""
        return vars(self) | {"state": None}

    @property
    def dimensions(self) -> Dimensions:
        words = self.profile.vocabulary
        return Dimensions(len(words), len(self.profile.sentiments), pad=words.pad, eos=words.eos)

    def candidate(self, tokens: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return a comment to score, cut and ended as this model's training comments were."""
        ending = with_eos if self.cfg.end_cut_candidates else as_target
        return ending(tokens, self.cfg.max_comment_tokens)

    @cached_property
    def target_dictionary(self) -> Dictionary:
        return Dictionary.load(io.StringIO(self.profile.vocabulary.listing()))

    @property
    def source_dictionary(self) -> Dictionary:
        return self.target_dictionary

    @property
    def input_flags(self) -> list[str]:
        return [each.name for each in fields(self.inputs_class) if each.name != "_name"]

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        if model_class := ARCH_MODEL_REGISTRY.get(cfg._name):
            check_model(model_class, cfg._name)
        return super().build_model(cfg, from_checkpoint)


class VideoTask(ModelTask):
    """A model of this task reads a moment of a video."""

    name = moments.TASK
    config_class = inputs_class = VideoInputs

    @property
    def window(self) -> Window:
        return Window(
            comments=self.cfg.context_comments,
            frames=self.cfg.frames if self.profile.frame_dim else 0,
            comment_tokens=self.cfg.max_comment_tokens,
            context_tokens=self.cfg.max_context_tokens,
            separator=self.profile.vocabulary.separator,
            speech_lines=self.cfg.speech_lines * (self.cfg.speech and self.profile.has_speech),
        )

    @property
    def dimensions(self) -> Dimensions:
        return replace(
            super().dimensions,
            frames=self.window.frames,
            frame_dim=self.profile.frame_dim,
            separator=self.window.separator,
            timed=self.profile.timed,
            speech=self.window.speech_lines > 0,
        )


class PostTask(ModelTask):
    """A model of this task reads a post."""

    name = threads.TASK
    config_class = inputs_class = PostInputs

    @property
    def dimensions(self) -> Dimensions:
        """Return the data's sizes. With `--reverse`, there are no labels and no images."""
        dimensions, frame_dim = replace(super().dimensions, posts=True), self.profile.frame_dim
        if self.cfg.reverse:
            return replace(dimensions, sentiments=0)
        return replace(dimensions, frames=self.cfg.images if frame_dim else 0, frame_dim=frame_dim)

    def context(self, post: str) -> np.ndarray:
        return with_eos(
            self.profile.vocabulary.encode(clean_text(post)), self.cfg.max_context_tokens
        )


TASKS: dict[str, type[ModelTask]] = {VideoTask.name: VideoTask, PostTask.name: PostTask}
