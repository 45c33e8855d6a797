"""The task `post_commenting` writes a reply to a post, which may have images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Optional

import numpy as np
import torch
from fairseq.tasks import register_task
from torch import Tensor

from kibitz.core import CommentModel, Dimensions
from kibitz.corpus.profile import Profile, read_meta
from kibitz.corpus.threads import COMMENT_TOKENS, TASK, Pairs, prepared_pairs, with_eos
from kibitz.decoding.generator import Generator
from kibitz.decoding.mmi import MMIReranker
from kibitz.errors import InputError
from kibitz.formats import clean_text
from kibitz.options import option
from kibitz.training.checkpoints import load_checkpoint
from kibitz.training.data_bin import DataBin
from kibitz.training.task import CommentingConfig, CommentingTask


@dataclass
class PostCommentingConfig(CommentingConfig):
    """These settings shape a post and its reply, and control MMI reranking."""

    max_context_tokens: int = option(100, "a longer post keeps its start", 1)
    max_comment_tokens: int = option(COMMENT_TOKENS, "longer comments are cut to this", 1)
    images: int = option(15, "a post with more keeps its first; 0 uses none", 0, 1000)
    reverse: bool = option(False, "learn to write the post from the comment, for --mmi-model")
    source_lang: Optional[str] = option(None, "the posts' side of a fairseq-preprocess folder")
    target_lang: Optional[str] = option(None, "the comments' side of a fairseq-preprocess folder")
    mmi_model: Optional[str] = option(None, "rerank the beam with this --reverse checkpoint")
    mmi_weight: float = option(0.5, "the reverse model's share of the score (λ)", 0, 1)
    mmi_length_reward: float = option(1.0, "added to the score for each token (γ)", -100, 100)


@register_task(TASK, dataclass=PostCommentingConfig)
class PostCommentingTask(CommentingTask):
    """This task serves posts with replies, from a prepared or a fairseq-preprocess folder."""

    name = TASK
    config_class = PostCommentingConfig
    input_flags = (*CommentingTask.input_flags, "images", "reverse")

    def __init__(self, cfg: Any, profile: Profile, data_bin: DataBin | None = None) -> None:
        super().__init__(cfg, profile)
        self._data_bin = data_bin

    @classmethod
    def setup_task(cls, cfg: Any, **kwargs: Any) -> CommentingTask:
        if read_meta(Path(cfg.data)):
            return super().setup_task(cfg, **kwargs)
        data_bin = DataBin(Path(cfg.data), cfg.source_lang, cfg.target_lang)
        return cls(cfg, data_bin.profile, data_bin)

    @property
    def dimensions(self) -> Dimensions:
        """Return the data's sizes. With `--reverse`, there are no labels and no images."""
        dimensions, frame_dim = replace(super().dimensions, posts=True), self.profile.frame_dim
        if self.cfg.reverse:
            return replace(dimensions, sentiments=0)
        return replace(dimensions, frames=self.cfg.images if frame_dim else 0, frame_dim=frame_dim)

    def examples(self, split: str, every_comment: bool) -> Pairs:
        limits = (self.cfg.max_context_tokens, self.cfg.max_comment_tokens)
        if self._data_bin:
            pairs = self._data_bin.pairs(split, *limits)
        else:
            images, vocabulary = self.dimensions.frames, self.profile.vocabulary
            pairs = prepared_pairs(
                Path(self.cfg.data), split, *limits, every_comment, images, vocabulary
            )
        return pairs.reversed() if self.cfg.reverse else pairs

    def context(self, post: str) -> np.ndarray:
        return with_eos(
            self.profile.vocabulary.encode(clean_text(post)), self.cfg.max_context_tokens
        )

    def get_interactive_tokens_and_lengths(
        self, lines: Sequence[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        posts = [torch.from_numpy(self.context(encode_fn(line))) for line in lines]
        return posts, list(map(len, posts))

    def build_generator(self, models: Sequence[Any], args: Any, **kwargs: Any) -> Generator:
        cfg = self.cfg
        if not cfg.mmi_model:
            return super().build_generator(models, args, **kwargs)
        kept, args.nbest = args.nbest, args.beam
        generator = super().build_generator(models, args, **kwargs)
        args.nbest = kept
        reverse = self.reverse_model(Path(cfg.mmi_model))
        return MMIReranker(generator, reverse, kept, cfg.mmi_weight, cfg.mmi_length_reward)

    def reverse_model(self, path: Path) -> Any:
        task, model = load_checkpoint(path)
        if not getattr(task.cfg, "reverse", False) or isinstance(model, CommentModel):
            raise InputError(
                path, "must be one of fairseq's own models, such as seq2seq, trained with --reverse"
            )
        if difference := self.profile.difference_from(task.profile):
            raise InputError(path, f"differs from the forward model in its {difference}")
        return model
