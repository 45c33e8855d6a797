"""The task `video_commenting` writes a comment from a video's frames, speech and comments."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from fairseq.tasks import register_task
from torch import Tensor

from kibitz.core import Dimensions
from kibitz.corpus.moments import COMMENT_TOKENS, TASK, Moments, Window
from kibitz.corpus.records import Records, holds_records
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.options import option
from kibitz.text.vocabulary import SEPARATOR
from kibitz.training.task import CommentingConfig, CommentingTask

logger = logging.getLogger(__name__)


@dataclass
class VideoCommentingConfig(CommentingConfig):
    """These settings say how much of a video one example holds."""

    context_comments: int = option(5, "earlier comments in a context", 0)
    frames: int = option(5, "frames in a moment, one a second, up to its own; 0 uses none", 0)
    max_comment_tokens: int = option(COMMENT_TOKENS, "longer comments are cut to this", 1)
    max_context_tokens: int = option(100, "a longer context keeps its end", 1)
    speech: bool = option(False, "read the lines that were just said, if the data has any")
    speech_lines: int = option(8, "earlier lines in a context; 0 reads no speech", 0, 1000)
    comments_dropout: float = option(0.35, "with speech: share of examples with no comments", 0, 1)
    speech_dropout: float = option(0.1, "with speech: share of examples that lose it", 0, 1)


@register_task(TASK, dataclass=VideoCommentingConfig)
class VideoCommentingTask(CommentingTask):
    """This task serves moments of videos, each with a comment that was written then."""

    name = TASK
    config_class = VideoCommentingConfig
    input_flags = (
        *CommentingTask.input_flags,
        *("context_comments", "frames", "speech", "speech_lines"),
    )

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

    def input_dropouts(self) -> dict[str, float]:
        """Add the dropouts by which one model learns from speech, from comments, and from both."""
        shares = super().input_dropouts()
        if self.dimensions.speech:
            shares |= {
                key: getattr(self.cfg, key) for key in ("comments_dropout", "speech_dropout")
            }
        if sum(shares.values()) > 1:
            flags = ", ".join(f"--{name.replace('_', '-')}" for name in shares)
            raise KibitzError(f"{flags} must add up to at most 1")
        return shares

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> Any:
        model = super().build_model(cfg, from_checkpoint)
        if self.dimensions.speech and not getattr(model, "takes_speech", False):
            raise KibitzError(
                "this architecture cannot tell speech from comments; leave --speech out, or train "
                "stream_lm, pretrained_lm, sotvae or sotvae_plus"
            )
        if self.profile.has_speech and not (self.dimensions.speech or from_checkpoint):
            logger.warning("The data has speech, which this model does not read; see --speech.")
        return model

    def examples(self, split: str, every_comment: bool) -> Moments | Records:
        folder = Path(self.cfg.data)
        reader = Records if holds_records(folder) else Moments
        return reader(folder, split, self.window, every_comment, self.profile.vocabulary)

    def get_interactive_tokens_and_lengths(
        self, lines: Sequence[str], encode_fn: Any
    ) -> tuple[list[Tensor], list[int]]:
        """Encode each line as a context: plain comments with `<sep>` between them."""
        contexts = []
        for line in lines:
            texts = filter(None, map(clean_text, line.split(SEPARATOR)))
            earlier = [self.profile.vocabulary.encode(text) for text in texts]
            contexts.append(torch.from_numpy(self.window.context(earlier)))
        return contexts, list(map(len, contexts))
