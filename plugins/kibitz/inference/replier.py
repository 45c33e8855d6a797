"""This module writes and ranks replies to posts."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from kibitz.decoding.options import SUM, Options, Ranking
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.formats.posts import MAX_POST_LENGTH
from kibitz.inference.front import Front, count_refusals_aloud
from kibitz.media import FrameEncoder, as_jpeg, image_features
from kibitz.media.pictures import read_image
from kibitz.pipeline import Answer, Context, Prompt
from kibitz.progress import Progress

Images = Sequence[str | Path] | np.ndarray  # files, or their [images, features]


class Replier(Front):
    """A Replier writes and ranks replies to posts. `kibitz.load` returns one."""

    def reply(
        self, post: str, n: int = 5, *, images: Images | None = None, **options: Any
    ) -> Answer:
        """Write `n` replies to one post. `options` are those of `prompt`."""
        return self.reply_all([post], n, images=[images], **options)[0]

    def reply_all(
        self,
        posts: Sequence[str],
        n: int = 5,
        *,
        images: Sequence[Images | None] | None = None,
        progress: Progress = iter,
        **options: Any,
    ) -> list[Answer]:
        """Write `n` replies to each post. `images` has an entry for each post."""
        if isinstance(posts, str):
            raise KibitzError("reply_all takes a list of posts; for one post, call reply")
        images = [None] * len(posts) if images is None else images
        if len(images) != len(posts):
            raise KibitzError(f"images has {len(images)} entries for {len(posts)} posts")
        prompts = [self.prompt(*each, n=n, **options) for each in zip(posts, images, strict=True)]
        self._warn_once(*self.text_warnings(posts))
        count_refusals_aloud(answers := self.pipeline.write(prompts, progress))
        return answers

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
        """Build the input for one post. `options` are the fields of `Options`.

        Give `frame_encoder` if the model's encoder has moved.
        """
        features = None if images is None else self._features(images, frame_encoder)
        if len(post) > MAX_POST_LENGTH or not (clean_text(post) or features is not None):
            raise KibitzError(
                f"a post must have from 1 to {MAX_POST_LENGTH:,} characters, or an image that the "
                "model looks at"
            )
        self._warn_once(*self.ignored_options(asked := Options(**options)))
        return self.pipeline.model.prompt(Context([post], frames=features), asked)

    def words(self, post: str) -> list[str]:
        """Return the post's tokens as the model reads them. A reply's `attention` weighs these."""
        return self.pipeline.model.words(post)

    def image_gains(
        self, post: str, images: Images, replies: Sequence[str], frame_encoder: str | None = None
    ) -> list[list[float]]:
        """Return, for each image that the model sees, the nats that it adds to each reply."""
        if (features := self._features(images, frame_encoder)) is None:
            return []
        model = self.pipeline.model
        fewer = (np.delete(features, at, 0) for at in range(len(features)))
        prompts = [model.prompt(Context([post], frames=x), Options()) for x in (features, *fewer)]
        ranking = Ranking(scoring=SUM, rank_sentiment="mixed")
        whole, *without = self.pipeline.rank(prompts, [replies] * len(prompts), ranking)
        return [(whole[SUM] - each[SUM]).tolist() for each in without]

    def _features(self, images: Images, frame_encoder: str | None) -> np.ndarray | None:
        images = [images] if isinstance(images, str | Path) else images
        if len(images) > (most := self.abilities.pictures):
            self._warn_once(
                f"This model sees the first {most} images of a post."
                if most
                else "This model was trained without images, so it does not look at them."
            )
        if not len(kept := images[:most]):
            return None
        if all(isinstance(each, str | Path) for each in kept):
            if self.abilities.takes_jpeg:
                return np.array([as_jpeg(read_image(Path(each), None)) for each in kept], object)
            encoder = _encoder(self.pipeline.model, frame_encoder)
            return image_features(list(map(Path, kept)), encoder)
        return np.asarray(kept)


@lru_cache(1)  # it is not kept in the Replier, which can be pickled
def _encoder(model: Any, instead: str | None) -> FrameEncoder:
    return model.frame_encoder(instead)
