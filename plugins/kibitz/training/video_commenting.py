"""The task `video_commenting` writes a comment from a video's frames, speech and comments."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from fairseq.tasks import register_task
from torch import Tensor

from kibitz.core.stock import as_comment_model
from kibitz.core.task import VideoInputs, VideoTask
from kibitz.corpus.moments import TASK, Moments
from kibitz.corpus.records import Records, holds_records
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.options import option
from kibitz.text.vocabulary import SEPARATOR
from kibitz.training.task import CommentingConfig, CommentingTask

logger = logging.getLogger(__name__)


@dataclass
class VideoCommentingConfig(CommentingConfig, VideoInputs):
    """These settings add how often a training example loses an input."""

    comments_dropout: float = option(0.35, "with speech: share of examples with no comments", 0, 1)
    speech_dropout: float = option(0.1, "with speech: share of examples that lose it", 0, 1)


@register_task(TASK, dataclass=VideoCommentingConfig)
class VideoCommentingTask(CommentingTask, VideoTask):
    """This task serves moments of videos, each with a comment that was written then."""

    config_class = VideoCommentingConfig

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
        if self.dimensions.speech and not as_comment_model(model).takes_speech:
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
