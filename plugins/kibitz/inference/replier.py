"""This module writes and ranks replies to posts."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.corpus.examples import Example
from kibitz.decoding.generator import Generator
from kibitz.decoding.mmi import MMIReranker
from kibitz.decoding.options import WRITTEN, Options
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.formats.posts import MAX_POST_LENGTH
from kibitz.inference.retrieval import CommentSearch
from kibitz.inference.suggestion import Prompt, Suggestion
from kibitz.inference.writer import Writer
from kibitz.media import FrameEncoder, image_features
from kibitz.progress import Progress
from kibitz.storage.checkpoints import load_reverse_model

logger = logging.getLogger(__name__)

Images = Sequence[str | Path] | np.ndarray  # files, or their [images, features]
_POSTS_AT_ONCE = 64


class Replier(Writer):
    """A Replier writes and ranks replies to posts. `kibitz.load` returns one."""

    @cached_property
    def _encoders(self) -> dict[str | None, FrameEncoder]:
        return {}

    def reply(
        self, post: str, n: int = 5, *, images: Images | None = None, **options: Any
    ) -> list[Suggestion]:
        """Write `n` replies to one post. `options` are those of `reply_all`."""
        return self.reply_all([post], n, images=[images], **options)[0]

    def reply_all(
        self,
        posts: Sequence[str],
        n: int = 5,
        *,
        images: Sequence[Images | None] | None = None,
        frame_encoder: str | None = None,
        mmi_model: str | Path | None = None,
        search: str | Path | CommentSearch | None = None,
        progress: Progress = iter,
        **options: Any,
    ) -> list[list[Suggestion]]:
        """Write `n` replies to each post. `options` are the fields of `Options`.

        `images` has an entry for each post. Give `frame_encoder` if the model's encoder has moved.
        `mmi_model` is a reverse model that reranks the beam. With `search`, a prepared folder,
        each reply is only a query, and the nearest real training comment is returned instead.
        """
        if isinstance(posts, str):
            raise KibitzError("reply_all takes a list of posts; for one post, call reply")
        images = [None] * len(posts) if images is None else images
        if len(images) != len(posts):
            raise KibitzError(f"images has {len(images)} entries for {len(posts)} posts")
        prompts = [
            self.prompt(post, own, frame_encoder=frame_encoder, n=n, **options)
            for post, own in zip(posts, images, strict=True)
        ]
        if search or mmi_model:
            if options.get("source") not in (None, WRITTEN):
                raise KibitzError("--search and --mmi-model need --source written")
            prompts = [
                replace(each, options=replace(each.options, source=WRITTEN)) for each in prompts
            ]
        if isinstance(search, str | Path):
            search = CommentSearch(Path(search))
        self.warn_if_unknown(posts, "the post" if len(posts) == 1 else "the posts")
        write, replies = self.write, []
        if mmi_model:
            write = partial(self.draw, self.reranker(Options(n=n, **options), Path(mmi_model)))
        for start in progress(range(0, len(prompts), _POSTS_AT_ONCE)):
            replies += write(prompts[start : start + _POSTS_AT_ONCE])
        blocked = options.get("block_words", ())
        return [search.replace(each, blocked) for each in replies] if search else replies

    def rank(
        self, post: str, candidates: Sequence[str], images: Images | None = None, **ranking: Any
    ) -> list[float]:
        """Score each candidate; higher fits better. `ranking` takes the fields of `Ranking`."""
        return self._rank(self.prompt(post, images), candidates, **ranking)

    def prompt(
        self,
        post: str,
        images: Images | None = None,
        *,
        frame_encoder: str | None = None,
        **options: Any,
    ) -> Prompt:
        """Build the input for one post. `options` are the fields of `Options`."""
        if len(post) > MAX_POST_LENGTH or not clean_text(post):
            raise KibitzError(f"a post must have from 1 to {MAX_POST_LENGTH:,} characters")
        example = Example(self.task.context(post), self._image_features(images, frame_encoder))
        return Prompt(example, [post], Options(**options))

    def words(self, post: str) -> list[str]:
        """Return the post's tokens as the model reads them. A reply's `attention` weighs these."""
        tokenizer = self.task.profile.vocabulary.tokenizer
        tokens = tokenizer.encode(clean_text(post))[: self.task.cfg.max_context_tokens]
        return tokenizer.words(tokens)

    def reranker(self, options: Options, reverse: Path) -> Generator:
        """Return a generator that reranks its beam by mutual information (MMI) with the post."""
        if self.model.has_variety:
            raise KibitzError("MMI reranks the beam of a model without latents, such as seq2seq")
        options = replace(options, oversample=1, seed=None)
        whole_beam = self.generator(replace(options, n=options.plain_beam()))
        return MMIReranker(whole_beam, load_reverse_model(reverse, self.task.profile), options.n)

    def _image_features(
        self, images: Images | None, frame_encoder: str | None
    ) -> np.ndarray | None:
        images = [images] if isinstance(images, str | Path) else images
        if images is None or not len(images):
            return None
        dimensions = self.task.dimensions
        if not dimensions.frames:
            logger.warning("This model was trained without images, so it does not look at them.")
            return None
        if len(images) > dimensions.frames:
            logger.warning("This model sees the first %d images of a post.", dimensions.frames)
        kept = images[: dimensions.frames]
        if all(isinstance(each, str | Path) for each in kept):
            if frame_encoder not in self._encoders:
                self._encoders[frame_encoder] = self.task.profile.load_encoder(frame_encoder)
            kept = image_features(list(map(Path, kept)), self._encoders[frame_encoder])
        features = np.asarray(kept)
        if features.shape[1:] != (dimensions.frame_dim,):
            raise KibitzError(
                f"the model takes {dimensions.frame_dim} features for each image, "
                f"but these have shape {features.shape}"
            )
        return features
