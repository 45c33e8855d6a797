"""This module lets the stages use a trained network on plain text, for videos and for posts."""

import math
from collections.abc import Sequence
from dataclasses import replace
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
from kibitz.media import FrameEncoder
from kibitz.models.pretrained_lm.transcript import EXAMPLE, TITLE
from kibitz.pipeline.abilities import Abilities, Forecast, Scores
from kibitz.pipeline.likelihood import Ranker
from kibitz.pipeline.records import Context, Prompt
from kibitz.progress import Progress

_EXAMPLES = 12  # of the user's, in a prompt
_CHECKED_TEXTS = 200  # a sample of so many tells whether an input is unknown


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
        self.abilities = Abilities(
            posts=task.dimensions.posts,
            comments=self.reach,
            speech_lines=0 if task.dimensions.posts else task.window.speech_lines,
            pictures=task.dimensions.frames,
            picture_features=task.profile.frame_dim,
            sentiments=self.sentiments,
            classes=len(task.profile.sentiments),
            is_general=network.is_pretrained,
            forecasts=network.forecasts,
            writes=network.writes,
            has_variety=network.has_variety,
            samples_words=network.samples_words,
            at_once=network.contexts_at_once,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedModel, (self.task, self.network, self.precision)

    @cached_property
    def _for_ranking(self) -> CommentModel:
        return reduced(self.network, AUTO) if self.precision == AUTO else self.for_writing

    def prompt(self, context: Context, options: Options) -> Prompt:
        """Check and clean a context, drop the inputs that the model lacks, and encode the rest."""
        sizes, frames, context = self.task.dimensions, context.frames, context.cleaned()
        if frames is None or not (sizes.frames and len(frames)):
            frames = None
        elif (frames := np.asarray(frames)).shape[1:] != (sizes.frame_dim,):
            raise KibitzError(
                f"the model takes {sizes.frame_dim} features for each picture, "
                f"but these have shape {frames.shape}"
            )
        if not sizes.speech:
            context = replace(context, speech=[], speech_ages=None)
        elif not context.texts:
            context = replace(context, ages=[])  # as in training, where its age is known
        context = replace(context, frames=frames)
        example = (self._post if sizes.posts else self._moment)(context)
        if self.abilities.is_general:
            example = replace(example, preface=self._preface(options))
        return Prompt(context, example, options)

    def _preface(self, options: Options) -> tuple[tuple[str, tuple[int, ...]], ...]:
        """Return the title, and a few examples from across the list, for before the transcript."""
        examples = list(options.examples)[:: math.ceil(len(options.examples) / _EXAMPLES) or 1]
        lines = [(TITLE, options.title or ""), *((EXAMPLE, each) for each in examples)]
        encode, most = self.task.profile.vocabulary.encode, self.task.cfg.max_comment_tokens
        return tuple((kind, tuple(encode(clean_text(t))[:most])) for kind, t in lines if t)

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

    def warnings(self, texts: Sequence[str], speech: Sequence[str] = ()) -> list[str]:
        """Say which texts are outside the vocabulary, as another language would be, or are cut."""
        if self.abilities.posts:
            unknown = self._unknown(texts, "the post" if len(texts) == 1 else "the posts")
            return unknown + self._cut(texts, self.task.cfg.max_context_tokens, "posts")
        window, speech = self.task.window, speech if self.abilities.speech_lines else ()
        return [
            *self._unknown(texts, "the comments"),
            *self._unknown(speech, "the speech"),
            *self._cut(texts if window.comments else (), window.comment_tokens, "comments"),
            *self._cut(speech, window.line_tokens, "lines"),
        ]

    def _unknown(self, texts: Sequence[str], what: str) -> list[str]:
        sample = list(map(clean_text, texts[:: max(1, len(texts) // _CHECKED_TEXTS)]))
        if (share := self.task.profile.vocabulary.unknown_share(sample)) <= 0.5:
            return []
        return [
            f"This model does not know {share:.0%} of the text of {what}, so what it writes may "
            "not fit. Was it trained on this language?"
        ]

    def _cut(self, texts: Sequence[str], limit: int, what: str) -> list[str]:
        encode = self.task.profile.vocabulary.encode
        cut = sum(len(encode(clean_text(text))) > limit for text in texts)
        share = f"{cut:,} of {len(texts):,} {what}"
        return [f"Cut to the {limit} tokens that the model reads: {share}."] if cut else []

    def words(self, post: str) -> list[str]:
        tokenizer = self.task.profile.vocabulary.tokenizer
        tokens = tokenizer.encode(clean_text(post))[: self.task.cfg.max_context_tokens]
        return tokenizer.words(tokens)

    def frame_encoder(self, instead: str | None = None) -> FrameEncoder:
        return self.task.profile.load_encoder(instead)

    def warm_up(self) -> None:
        self.task.profile.vocabulary.encode("热身")  # jieba takes a second over its first text

    def batch(self, examples: Sequence[Example]) -> Batch:
        return batch_in_order(examples, self.task.dimensions, self.device)

    @torch.no_grad()
    def forecast(self, prompts: Sequence[Prompt]) -> list[Forecast]:
        """Predict the sentiment and the density of the viewers' comments at each moment."""
        if not (prompts and self.network.takes_sentiment and self.network.forecasts):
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
