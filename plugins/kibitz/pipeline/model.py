"""This module lets the stages use a trained network on plain text, for videos and for posts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch

from kibitz.core import Batch, CommentModel
from kibitz.core.collation import batch_in_order
from kibitz.core.precision import AUTO, INT8, reduced
from kibitz.corpus.examples import PACE_SECONDS, UNKNOWN_AGE, Example
from kibitz.decoding.options import Options, Ranking
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.pipeline.likelihood import Ranker
from kibitz.pipeline.records import Context, Prompt
from kibitz.progress import Progress

Scores = dict[str, np.ndarray]  # one context's candidates, under each scoring


@dataclass(frozen=True)
class Forecast:
    """A Forecast holds what a model predicts for a moment. A field that it cannot fill is None."""

    sentiments: tuple[float, ...] | None = None  # each class's probability, from the most negative
    density: float | None = None  # comments a minute


class LoadedModel:
    """A LoadedModel joins a network to its task, and keeps it in the precisions that are used."""

    def __init__(self, task: Any, network: CommentModel, precision: str = AUTO) -> None:
        """Precision `auto` ranks in bfloat16 where that is faster, but writes in fp32. In
        generation, one rounding error can change a word, and with it the rest of the comment."""
        self.task, self.network = task, network
        self.precision = INT8 if network.is_int8 else precision
        self.device = next(network.parameters()).device
        self.for_writing = network if precision == AUTO else reduced(network, precision)
        # These are the classes that it can be asked for, and the earlier comments that it reads.
        self.sentiments = task.profile.sentiments if network.takes_sentiment else ()
        self.reach = 0 if task.dimensions.posts else task.window.comments

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedModel, (self.task, self.network, self.precision)

    @cached_property
    def _for_ranking(self) -> CommentModel:
        return reduced(self.network, AUTO) if self.precision == AUTO else self.for_writing

    def prompt(self, context: Context, options: Options) -> Prompt:
        """Check and clean a context, drop the inputs that the model lacks, and encode the rest."""
        sizes, frames = self.task.dimensions, context.frames
        texts, ages = _cleaned(context.texts, context.ages, "ages", "comment of the context")
        said = _cleaned(context.speech, context.speech_ages, "speech_ages", "line of speech")
        if frames is None or not (sizes.frames and len(frames)):
            frames = None
        elif (frames := np.asarray(frames)).shape[1:] != (sizes.frame_dim,):
            raise KibitzError(
                f"the model takes {sizes.frame_dim} features for each picture, "
                f"but these have shape {frames.shape}"
            )
        if sizes.speech and not texts:
            ages = []  # as in training, where an empty context has a known age
        lines, line_ages = said if sizes.speech else ([], None)
        context = Context(texts, ages, lines, line_ages, frames, context.second)
        return Prompt(context, (self._post if sizes.posts else self._moment)(context), options)

    def _post(self, post: Context) -> Example:
        images = None if post.frames is None else post.frames[: self.task.dimensions.frames]
        return Example(self.task.context("".join(post.texts)), images)

    def _moment(self, moment: Context) -> Example:
        window, encode = self.task.window, self.task.profile.vocabulary.encode
        start = max(0, len(moment.texts) - window.comments)
        earlier = list(map(encode, moment.texts[start:]))
        frames = None if moment.frames is None else window.clip(moment.frames, len(moment.frames))
        ages = None if moment.ages is None else window.ages(earlier, moment.ages[start:])
        example = Example(window.context(earlier), frames, moment.second, ages=ages)
        if not window.speech_lines:
            return example
        lines = list(map(encode, moment.speech[-window.speech_lines :]))
        line_ages = (moment.speech_ages or [UNKNOWN_AGE] * len(lines))[-window.speech_lines :]
        return example.with_speech(*window.speech(lines, line_ages))

    def batch(self, examples: Sequence[Example]) -> Batch:
        return batch_in_order(examples, self.task.dimensions, self.device)

    @torch.no_grad()
    def forecast(self, prompts: Sequence[Prompt]) -> list[Forecast]:
        """Predict the sentiment and the density of the viewers' comments at each moment."""
        if not (prompts and self.network.takes_sentiment):
            return [Forecast()] * len(prompts)
        encoded = self.network.encode(self.batch([prompt.example for prompt in prompts]))
        shares = self.network.predict_sentiment(encoded).float().softmax(-1).tolist()
        if (pace := self.network.predict_pace(encoded)) is None:
            return [Forecast(tuple(each)) for each in shares]
        return list(map(Forecast, map(tuple, shares), (pace.exp() * 60 / PACE_SECONDS).tolist()))

    def ranker(self, ranking: Ranking) -> Ranker:
        return Ranker(self.task, self._for_ranking, ranking)

    def scores(
        self,
        prompts: Sequence[Prompt],
        candidates: Sequence[Sequence[str]],
        ranking: Ranking,
        progress: Progress = iter,
    ) -> list[Scores]:
        """Score each prompt's candidates. The scoring that `ranking` asks for comes first."""
        ranker, encode = self.ranker(ranking), cache(self.task.profile.vocabulary.encode)
        tokens = [list(map(encode, texts)) for texts in candidates]
        found = ranker.scores([prompt.example for prompt in prompts], tokens, progress)
        names = (ranker.scoring, *found)
        return [{name: found[name][at] for name in names} for at in range(len(prompts))]


def _cleaned(
    texts: Sequence[str], ages: Sequence[float] | None, argument: str, noun: str
) -> tuple[list[str], list[int] | None]:
    """Return the texts that are not empty once cleaned, and their ages in whole seconds."""
    texts = [texts] if isinstance(texts, str) else texts
    if ages is not None and not (len(ages) == len(texts) and all(0 <= age < 1e9 for age in ages)):
        raise KibitzError(f"{argument} must give the seconds since each {noun}")
    kept = {at: text for at, text in enumerate(map(clean_text, texts)) if text}
    return list(kept.values()), None if ages is None else [math.ceil(ages[at]) for at in kept]
