"""Generation in plain text, for every kind of model."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from fairseq import utils
from fairseq.dataclass.configs import GenerationConfig

from kibitz.corpus.examples import Example
from kibitz.decoding.generator import PLAIN_BEAM, Generator, Hypothesis
from kibitz.decoding.latent_generator import MAX_LATENTS, MIXED, LatentSampling
from kibitz.errors import KibitzError
from kibitz.models.comment_model import has_latents
from kibitz.options import check_ranges, option
from kibitz.tasks.dataset import collate


@dataclass(frozen=True)
class Options:
    """The keyword arguments of every method that writes."""

    n: int = option(1, "comments for each input, and for each class under `all`", 1, MAX_LATENTS)
    sentiment: str | int = option(MIXED, "a class, or predicted, mixed or all")
    seed: int | None = option(None, "makes the result repeatable")
    latent_temperature: float = option(1.0, "0 always takes the prior's mean", 0, 100)
    hold_latent: str | None = option(None, "SARN's level to keep fixed: discourse or word")
    beam: int | None = option(None, "1 under each latent, and 10 for a model with none", 1, 100)
    top_p: float | None = option(None, "sample each word from this nucleus", 0.001, 1)
    no_repeat_ngram: int = option(2, "no run of so many tokens comes twice; 0 allows any", 0)
    block_words: Collection[str] = option((), "words and phrases to keep out")

    def __post_init__(self) -> None:
        check_ranges(self)
        if isinstance(self.block_words, str):
            raise KibitzError("block_words is a list of words, not one string")

    def plain_beam(self) -> int:
        """Without latents, the `n` comments are the best of one beam, or `n` samples."""
        return max(self.n, self.beam or (1 if self.top_p else PLAIN_BEAM))


@dataclass(frozen=True)
class Suggestion:
    text: str
    sentiment: str | None  # the class that the model was asked for
    score: float  # mean log-probability of the tokens, given the latent
    generated: bool = True
    attention: tuple[float, ...] | None = None  # on each input token, averaged over the steps


class Writer:
    def __init__(self, task: Any, model: Any) -> None:
        self.task, self.model = task, model

    @property
    def sentiments(self) -> tuple[str, ...]:
        """The classes that can be asked for, from the most negative."""
        return self.task.profile.sentiments if getattr(self.model, "takes_sentiment", False) else ()

    def _generator(self, options: Options) -> Generator:
        if has_latents(self.model):
            latents, beam, nbest = options.n, options.beam or 1, 1
        else:
            latents, beam, nbest = 1, options.plain_beam(), options.n
        search = GenerationConfig(
            beam=beam,
            nbest=nbest,
            sampling=options.top_p is not None,
            sampling_topp=options.top_p or -1.0,
            no_repeat_ngram_size=options.no_repeat_ngram,
        )
        seed = secrets.randbits(63) if options.seed is None else options.seed
        sampling = LatentSampling(
            latents, options.sentiment, options.latent_temperature, seed, options.hold_latent
        )
        return self.task.generator([self.model], search, sampling, options.block_words)

    def _write(self, generator: Generator, examples: Sequence[Example]) -> list[list[Suggestion]]:
        device = next(self.model.parameters()).device
        sample = collate(list(enumerate(examples)), self.task.dimensions)
        sample = utils.apply_to_sample(lambda tensor: tensor.to(device), sample)
        found = generator.generate([self.model], sample)
        return [
            [self._suggestion(each, len(example.context) - 1) for each in found[row]]
            for example, row in zip(examples, sample["id"].argsort(), strict=True)
        ]

    def _suggestion(self, hypothesis: Hypothesis, input_tokens: int) -> Suggestion:
        asked, attention = hypothesis.get("sentiment"), hypothesis["attention"]
        return Suggestion(
            text=self.task.profile.vocabulary.decode(hypothesis["tokens"].tolist()),
            sentiment=None if asked is None else self.sentiments[asked],
            score=float(hypothesis["score"]),
            attention=tuple(attention[:input_tokens].mean(1).tolist()) if len(attention) else None,
        )
