"""What a model is asked, and what it answers."""

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from kibitz.corpus.examples import Example
from kibitz.decoding.generator import PLAIN_BEAM
from kibitz.decoding.latent_generator import MAX_LATENTS, MIXED, STEERING
from kibitz.errors import KibitzError
from kibitz.options import check_ranges, option


@dataclass(frozen=True)
class Options:
    """The keyword arguments of every method that writes."""

    n: int = option(1, "comments for each input, and for each class under `all`", 1, MAX_LATENTS)
    sentiment: str | int = option(MIXED, "a class, or predicted, mixed or all")
    seed: int | None = option(None, "makes the result repeatable")
    oversample: int = option(4, "draw so many times n, and keep the best set; 1 keeps all", 1, 20)
    latent_temperature: float = option(1.0, "0 always takes the prior's mean", 0, 100)
    steering: float = option(STEERING, "how hard sotvae_plus steers to the sentiment", 0, 20)
    hold_latent: str | None = option(None, "SARN's level to keep fixed: discourse or word")
    beam: int | None = option(None, "1 under each latent, and 10 for a model with none", 1, 100)
    top_p: float | None = option(None, "sample each word from this nucleus", 0.001, 1)
    no_repeat_ngram: int = option(2, "no run of so many tokens comes twice; 0 allows any", 0)
    block_words: Collection[str] = option((), "words and phrases to keep out")

    def __post_init__(self) -> None:
        check_ranges(self)
        if isinstance(self.block_words, str):
            raise KibitzError("block_words is a list of words, not one string")
        object.__setattr__(self, "block_words", tuple(self.block_words))  # hashable

    def plain_beam(self) -> int:
        """Without latents, the draws are the best of one beam, or samples."""
        return max(self.n * self.oversample, self.beam or (1 if self.top_p else PLAIN_BEAM))


@dataclass(frozen=True)
class Prompt:
    """One moment or post, ready for `write`."""

    example: Example
    heard: Sequence[str]  # the context's comments, or the post
    options: Options
    said: deque[str] | None = None  # a track's latest comments; `write` avoids them, and adds more


@dataclass(frozen=True)
class Suggestion:
    text: str
    sentiment: str | None  # the class that the model was asked for
    score: float  # mean log-probability of the tokens, given the latent
    generated: bool = True
    attention: tuple[float, ...] | None = None  # on each input token, averaged over the steps
