"""This module states all that the fronts, a track and the server may ask of what they stand on.

That may be a trained network's pipeline, a model behind a server, or a choice among pipelines.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kibitz.corpus import moments, threads
from kibitz.decoding.options import Options, Ranking
from kibitz.media import FrameEncoder
from kibitz.pipeline.records import Answer, Context, Prompt
from kibitz.progress import Progress

Scores = dict[str, np.ndarray]  # one context's candidates, under each scoring


@dataclass(frozen=True)
class Abilities:
    """Abilities say what a model reads, and what it can be asked for."""

    posts: bool  # whether it replies to posts, or else comments on videos
    comments: int = 0  # how many earlier comments it reads
    speech_lines: int = 0
    pictures: int = 0  # a moment's frames, or a post's images
    picture_features: int = 0  # the width of each; with 0, it takes them as JPEG files
    sentiments: tuple[str, ...] = ()  # those that can be asked for, the most negative first
    classes: int = 3  # the sentiments that `all` stands for, which an index has too
    # A general language model is told what to do in words, so it can use a title and examples.
    is_general: bool = False
    forecasts: bool = True  # or else it knows nothing of when viewers write, and how they feel
    writes: bool = True  # or else it only ranks
    has_variety: bool = True  # whether the latent temperature changes what it writes
    samples_words: bool = True  # without being given a `top_p`
    # A model that names a recognizer listens by default, and looks only where it hears no speech.
    recognizer: str | None = None
    at_once: int = 64  # moments or posts in one step, which Ctrl-C or a failure loses

    @property
    def takes_jpeg(self) -> bool:
        return self.pictures > 0 and not self.picture_features

    @property
    def task(self) -> str:
        return threads.TASK if self.posts else moments.TASK


@dataclass(frozen=True)
class Forecast:
    """A Forecast holds what a model predicts for a moment. A field that it cannot fill is None."""

    sentiments: tuple[float, ...] | None = None  # each class's probability, from the most negative
    density: float | None = None  # comments a minute


class Model(Hashable, Protocol):
    """A Model reads plain texts and pictures."""

    @property
    def abilities(self) -> Abilities: ...

    def prompt(self, context: Context, options: Options) -> Prompt:
        """Check and clean a context, and drop the inputs that the model lacks."""

    def forecast(self, prompts: Sequence[Prompt]) -> list[Forecast]: ...

    def warnings(self, texts: Sequence[str], speech: Sequence[str] = ()) -> list[str]:
        """Say what it will not read well in these comments or posts, and in these lines."""

    def words(self, post: str) -> list[str]:
        """Return a post in the pieces that the model reads."""

    def frame_encoder(self, instead: str | None = None) -> FrameEncoder:
        """Load what turns pictures into the rows of `Context.frames`."""

    def warm_up(self) -> None:
        """Do now what would make a server's first answer slow."""


class Engine(Protocol):
    """An Engine answers its model's prompts. A `Pipeline` is one."""

    @property
    def model(self) -> Model: ...

    @property
    def reach(self) -> int:
        """Return how many earlier comments any of its stages reads."""

    @property
    def retrieves(self) -> bool: ...

    def settle(self, options: Options) -> Options:
        """Fill in its own defaults, and refuse what it cannot do."""

    def write(self, prompts: Sequence[Prompt], progress: Progress = iter) -> list[Answer]: ...

    def rank(
        self,
        prompts: Sequence[Prompt],
        candidates: Sequence[Sequence[str]],
        ranking: Ranking,
        progress: Progress = iter,
    ) -> list[Scores]: ...
