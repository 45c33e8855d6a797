"""Generation in plain text, for every kind of model."""

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from fairseq import utils
from fairseq.dataclass.configs import GenerationConfig

from kibitz.corpus.moments import Example
from kibitz.decoding.generator import MAX_LATENTS, MIXED, LatentSampling
from kibitz.errors import KibitzError
from kibitz.options import check_ranges, option
from kibitz.tasks.dataset import collate


@dataclass(frozen=True)
class Options:
    """The keyword arguments of every method that writes."""

    n: int = option(
        1, "comments for each input; with sentiment `all`, for each class", 1, MAX_LATENTS
    )
    sentiment: str | int = option(MIXED, "a class, or predicted, mixed or all")
    seed: int | None = option(None, "makes the result repeatable")
    latent_temperature: float = option(1.0, "0 always takes the prior's mean", 0, 100)
    beam: int = option(1, "beam width under each latent", 1, 100)
    top_p: float | None = option(None, "sample each word from this nucleus", 0.001, 1)
    no_repeat_ngram: int = option(2, "no run of so many tokens comes twice; 0 allows any", 0)
    block_words: Collection[str] = option((), "words and phrases to keep out")

    def __post_init__(self) -> None:
        check_ranges(self)
        if isinstance(self.block_words, str):
            raise KibitzError("block_words is a list of words, not one string")


@dataclass(frozen=True)
class Suggestion:
    text: str
    sentiment: str | None  # the class that the model was asked for
    score: float  # mean log-probability of the tokens, given the latent
    generated: bool = True


class Writer:
    def __init__(self, task: Any, model: Any) -> None:
        self.task, self.model = task, model

    @property
    def sentiments(self) -> tuple[str, ...]:
        """The classes that can be asked for, from the most negative."""
        return self.task.profile.sentiments

    def _writing(self, options: Options) -> Callable[[Sequence[Example]], list[list[Suggestion]]]:
        """A function from a batch of examples to the suggestions for each."""
        seed = secrets.randbits(63) if options.seed is None else options.seed
        generator = self.task.generator(
            [self.model],
            GenerationConfig(
                beam=options.beam,
                sampling=options.top_p is not None,
                sampling_topp=options.top_p or -1.0,
                no_repeat_ngram_size=options.no_repeat_ngram,
            ),
            LatentSampling(options.n, options.sentiment, options.latent_temperature, seed),
            options.block_words,
        )
        device = next(self.model.parameters()).device

        def write(examples: Sequence[Example]) -> list[list[Suggestion]]:
            sample = collate(list(enumerate(examples)), self.task.dimensions)
            found = generator.generate(
                [self.model], utils.apply_to_sample(lambda t: t.to(device), sample)
            )
            return [list(map(self._suggestion, found[row])) for row in sample["id"].argsort()]

        return write

    def _suggestion(self, hypothesis: dict[str, Any]) -> Suggestion:
        return Suggestion(
            text=self.task.profile.vocabulary.decode(hypothesis["tokens"].tolist()),
            sentiment=self.sentiments[hypothesis["sentiment"]],
            score=float(hypothesis["score"]),
        )
