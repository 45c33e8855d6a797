"""This module declares the options of writing, once. It imports no torch, for the command line."""

from collections.abc import Collection
from dataclasses import dataclass

from kibitz.errors import KibitzError
from kibitz.options import check_ranges, option

PLAIN_BEAM = 10  # the beam size of SARN's baselines Seq2Seq and MMI
MAX_LATENTS = 1000
STEERING = 3.0
PREDICTED, MIXED, ALL, REFERENCE = MODES = ("predicted", "mixed", "all", "reference")
WRITTEN, RETRIEVED, BOTH = SOURCES = ("written", "retrieved", "both")


@dataclass(frozen=True)
class Options:
    """Options control generation. They are the keyword arguments of every method that writes."""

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
    source: str | None = option(None, "written, retrieved or both; both with a reranker and index")

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.source not in (None, *SOURCES):
            raise KibitzError(f"--source is one of {', '.join(SOURCES)}, not {self.source!r}")
        if isinstance(self.block_words, str):
            raise KibitzError("block_words is a list of words, not one string")
        object.__setattr__(self, "block_words", tuple(self.block_words))  # hashable

    def plain_beam(self) -> int:
        """Return the beam width for a model without latents, whose one beam gives every draw."""
        return max(self.n * self.oversample, self.beam or (1 if self.top_p else PLAIN_BEAM))
