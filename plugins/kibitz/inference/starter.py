"""This module is the default model, which hands each prompt to the backbone of its language."""

import logging
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

import numpy as np

from kibitz import starter
from kibitz.corpus.examples import Example
from kibitz.decoding.options import MODES, RETRIEVED, WRITTEN, Options, Ranking
from kibitz.errors import KibitzError
from kibitz.hub import is_at_hand
from kibitz.inference.listener import WORDLESS
from kibitz.inference.starter_parts import COMMENTS, LINES, Parts
from kibitz.media import FrameEncoder
from kibitz.media.description import describe
from kibitz.pipeline import Answer, Context, Pipeline, Prompt
from kibitz.pipeline.abilities import Abilities, Forecast, Scores
from kibitz.progress import Progress
from kibitz.sentiment import class_index, class_names
from kibitz.sentiment.lexicon import is_in_another_language

logger = logging.getLogger(__name__)

_LINE_LENGTH = {"en": 200, "zh": 40, "ja": 40}  # characters, which fit the tokens of a line
_POST_PICTURES = 3
_OTHER_LANGUAGE = (
    "The starter knows English, Chinese and Japanese, and this seems to be another language, so "
    "what it writes may not fit."
)


@dataclass(frozen=True)
class Starter:
    """A Starter is both a `Model` and an `Engine`. It opens a backbone when it first needs it.

    Its adapters know only speech, so a post, or a description of a picture, is read as speech.
    """

    parts: Parts
    posts: bool
    retrieves = False

    @property
    def model(self) -> "Starter":
        return self

    @property
    def reach(self) -> int:
        return self.abilities.comments

    @property
    def abilities(self) -> Abilities:
        return Abilities(
            self.posts,
            comments=0 if self.posts else COMMENTS,
            speech_lines=0 if self.posts else LINES,
            pictures=_POST_PICTURES if self.posts else 1,
            sentiments=class_names(3),
            is_general=True,
            forecasts=False,
            at_once=8,
            recognizer=starter.RECOGNIZER,
        )

    def prompt(self, context: Context, options: Options) -> Prompt:
        context = context.cleaned().with_jpeg_files(self.abilities.pictures)
        texts = [*context.speech, *context.texts] or options.examples or [options.title or ""]
        language = context.language or starter.language_of(texts)
        return Prompt(replace(context, language=language), Example(np.empty(0)), options)

    def settle(self, options: Options) -> Options:
        """Refuse what can be refused before a backbone is opened. Its pipeline checks the rest."""
        if options.mmi_model or options.search or options.source not in (None, WRITTEN):
            raise KibitzError(
                "the starter has no real comments, and no model to --search or rerank"
            )
        if options.mode not in MODES:
            class_index(options.sentiment, self.abilities.classes)
        return options

    def write(self, prompts: Sequence[Prompt], progress: Progress = iter) -> list[Answer]:
        answers, size = [], self.abilities.at_once
        for start in progress(range(0, len(prompts), size)):
            for pipeline, own in self._by_language(prompts[start : start + size]):
                answers += pipeline.write(own)
        return answers

    def rank(
        self,
        prompts: Sequence[Prompt],
        candidates: Sequence[Sequence[str]],
        ranking: Ranking,
        progress: Progress = iter,
    ) -> list[Scores]:
        scores: list[Scores] = []
        for pipeline, own in self._by_language(prompts):
            scores += pipeline.rank(own, candidates[len(scores) :][: len(own)], ranking, progress)
        return scores

    def _by_language(self, prompts: Sequence[Prompt]) -> Iterator[tuple[Pipeline, list[Prompt]]]:
        for language, own in groupby(prompts, lambda prompt: str(prompt.context.language)):
            pipeline = self.parts.pipeline(language, self.abilities)
            yield pipeline, [self._encoded(prompt, pipeline) for prompt in own]

    def _encoded(self, prompt: Prompt, pipeline: Pipeline) -> Prompt:
        self.settle(prompt.options)
        read = replace(prompt.context, frames=None)
        if self.posts:
            read = Context(speech=_as_lines(read.texts, str(read.language))[: LINES - 3])
        if prompt.context.frames is not None and (self.posts or not read.just_said(WORDLESS - 1)):
            seen = [f"[{describe(each, *starter.DESCRIBER)}]" for each in prompt.context.frames]
            lines = [*seen, *read.speech] if self.posts else [*read.speech[-3:], *seen]
            read = replace(read, speech=lines, speech_ages=None)
            prompt = prompt if self.posts else replace(prompt, context=read)
        if pipeline.retrieves and not (options := prompt.options).source:
            prompt = replace(prompt, options=replace(options, source=RETRIEVED))
            if options.title or options.examples:
                _warn_of_direction()
        example = pipeline.model.prompt(read, prompt.options).example
        return replace(prompt, example=replace(example, cache=prompt.example.cache))

    def forecast(self, prompts: Sequence[Prompt]) -> list[Forecast]:
        return [Forecast()] * len(prompts)

    def warnings(self, texts: Sequence[str], speech: Sequence[str] = ()) -> list[str]:
        texts = [*texts, *speech]
        language = starter.language_of(texts)
        most = _LINE_LENGTH[language] * (LINES - 3 if self.posts else 1)
        cut = sum(len(text) > most for text in texts)
        share = f"{cut:,} of {len(texts):,} texts"
        groups = [" ".join(texts[at : at + 5]) for at in range(0, len(texts), 5)]
        is_unknown = sum(map(is_in_another_language, groups)) > len(groups) / 2
        found = [f"Cut to about the {most:,} characters that the model reads: {share}."]
        return [_OTHER_LANGUAGE] * is_unknown + found * (cut > 0)

    def words(self, post: str) -> list[str]:
        return post.split()

    def frame_encoder(self, instead: str | None = None) -> FrameEncoder:
        raise KibitzError("the starter has no frame encoder")

    def warm_up(self) -> None:
        """Open the backbones that were downloaded before. Another waits until it is needed."""
        for language, part in starter.PARTS.items():
            if is_at_hand(part.backbone, part.revision):
                self.parts.pipeline(language, self.abilities)


@cache
def _warn_of_direction() -> None:
    logger.warning(
        "In Chinese and Japanese the starter chooses among ready-made comments, so a title and "
        "examples only sway that choice. A model behind a server (openai:NAME) follows them."
    )


def _as_lines(post: Sequence[str], language: str) -> list[str]:
    return textwrap.wrap("".join(post), _LINE_LENGTH[language])
