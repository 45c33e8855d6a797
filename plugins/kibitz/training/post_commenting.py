"""The task `post_commenting` writes a reply to a post, which may have images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import torch
from fairseq.tasks import register_task
from torch import Tensor

from kibitz.core.task import PostInputs, PostTask
from kibitz.corpus.profile import Profile, read_meta
from kibitz.corpus.threads import TASK, Pairs, prepared_pairs
from kibitz.decoding.generator import Generator
from kibitz.decoding.mmi import MMIReranker
from kibitz.options import option
from kibitz.storage.checkpoints import load_reverse_model
from kibitz.storage.data_bin import DataBin
from kibitz.training.task import CommentingConfig, CommentingTask


@dataclass
class PostCommentingConfig(CommentingConfig, PostInputs):
    """These settings name a fairseq-preprocess folder's sides, and control MMI reranking."""

    source_lang: Optional[str] = option(None, "the posts' side of a fairseq-preprocess folder")
    target_lang: Optional[str] = option(None, "the comments' side of a fairseq-preprocess folder")
    mmi_model: Optional[str] = option(None, "rerank the beam with this --reverse checkpoint")
    mmi_weight: float = option(0.5, "the reverse model's share of the score (λ)", 0, 1)
    mmi_length_reward: float = option(1.0, "added to the score for each token (γ)", -100, 100)


@register_task(TASK, dataclass=PostCommentingConfig)
class PostCommentingTask(CommentingTask, PostTask):
    """This task serves posts with replies, from a prepared or a fairseq-preprocess folder."""

    config_class = PostCommentingConfig

    def __init__(self, cfg: Any, profile: Profile, data_bin: DataBin | None = None) -> None:
        super().__init__(cfg, profile)
        self._data_bin = data_bin

    @classmethod
    def setup_task(cls, cfg: Any, **kwargs: Any) -> CommentingTask:
        if read_meta(Path(cfg.data)):
            return super().setup_task(cfg, **kwargs)
        data_bin = DataBin(Path(cfg.data), cfg.source_lang, cfg.target_lang)
        return cls(cfg, data_bin.profile, data_bin)

    def examples(self, split: str, every_comment: bool) -> Pairs:
        limits = (self.cfg.max_context_tokens, self.cfg.max_comment_tokens)
        if self._data_bin:
            pairs = self._data_bin.pairs(split, *limits)
        else:
            images = min(self.cfg.images, self.dimensions.frames)
            pairs = prepared_pairs(
                Path(self.cfg.data), split, *limits, every_comment, images, self.profile.vocabulary
            )
        return pairs.reversed() if self.cfg.reverse else pairs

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
        reverse = load_reverse_model(Path(cfg.mmi_model), self.profile)
        return MMIReranker(generator, reverse, kept, cfg.mmi_weight, cfg.mmi_length_reward)
