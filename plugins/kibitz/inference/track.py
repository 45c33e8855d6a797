"""A track in the making: when a model speaks, and what it has heard and said by then."""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from kibitz.decoding.latent_generator import ALL, MAX_LATENTS
from kibitz.errors import KibitzError
from kibitz.formats import Comment
from kibitz.inference.suggestion import Options, Prompt, Suggestion

if TYPE_CHECKING:
    from kibitz.inference.commenter import Commenter

MAX_DENSITY = 6000
_UNPREDICTED_DENSITY = 30
_PREDICTED_DENSITIES = (2, 120)  # beyond, a screen is empty for long, or too full to read
_REMEMBERED = 50
_OWN_RUN = 8  # comments, after which a model that hears itself starts afresh
_OWN_TOP_P = 0.3  # from no context, greedy search finds only a few stock phrases
_TIME = attrgetter("time")


class Track:
    """At each moment, in order: `prompt`, the model's `write`, then `place`.

    Until it hears a viewer, the model's own comments are its context. It would copy them
    until one phrase filled the track, so it forgets them every so often, and samples its words.
    """

    def __init__(
        self,
        commenter: "Commenter",
        every: int = 2,
        density: float | None = None,
        n: int | None = None,
        **options: Any,
    ) -> None:
        """`density` is in comments a minute, and `n` in comments a moment. With neither, the
        model predicts each moment's density. `options` are the other fields of `Options`."""
        if every < 1:
            raise KibitzError(f"--every must be at least 1 second, not {every}")
        if density is not None and n is not None:
            raise KibitzError("--density and -n both say how many comments to write; give one")
        if density is not None and not 0 < density <= MAX_DENSITY:
            raise KibitzError(f"--density must be over 0 and at most {MAX_DENSITY}, not {density}")
        self.every, self.density, self._n = every, density, n
        self.options = Options(n=1 if n is None else n, **options)
        commenter.generator(replace(self.options, seed=None))  # refuses what the model cannot do
        self._commenter = commenter
        self._viewers: list[Comment] = []
        self._own: list[Comment] = []
        self._said: deque[str] = deque(maxlen=_REMEMBERED)
        self._owed = 0.5  # so that counts are rounded to the nearest

    @property
    def hears_itself(self) -> bool:
        return not self._viewers

    def hear(self, comment: Comment) -> None:
        insort(self._viewers, comment, key=_TIME)

    def prompt(self, second: int, frames: np.ndarray | None = None) -> Prompt | None:
        """None if the model stays silent at this moment. `frames` end with that of `second`."""
        heard = self._viewers or self._own
        end = bisect_left(heard, float(second), key=_TIME)
        start = max(0, end - max(self._commenter.task.window.comments, _REMEMBERED))
        earlier = heard[start:end]
        del heard[:start]  # a live stream has no end
        prompt = self._commenter.prompt(
            [comment.text for comment in earlier],
            frames,
            ages=[second - int(comment.time) for comment in earlier],
            second=second,
        )
        if not (count := self._n or self._count(prompt)):
            return None
        options = replace(self.options, n=count)
        if self.hears_itself and not (options.beam or options.top_p):
            options = replace(options, top_p=_OWN_TOP_P)
        return replace(prompt, options=options, said=self._said)

    def place(self, prompt: Prompt, suggestions: Sequence[Suggestion]) -> list[Comment]:
        """The comments, spread over the seconds until the next moment."""
        gap = self.every / max(len(suggestions), 1)
        placed = [
            Comment(round(prompt.example.second + turn * gap, 3), each.text, each.sentiment, True)
            for turn, each in enumerate(suggestions)
        ]
        if self.hears_itself:
            self._own = self._own + placed if len(self._own) < _OWN_RUN else []
        return placed

    def _count(self, prompt: Prompt) -> int:
        density = self.density
        if density is None:
            predicted = self._commenter.forecast([prompt])[0].density
            low, high = _PREDICTED_DENSITIES
            density = _UNPREDICTED_DENSITY if predicted is None else min(max(predicted, low), high)
        if str(self.options.sentiment).strip().lower() == ALL:
            density /= len(self._commenter.sentiments)
        self._owed, count = math.modf(self._owed + density * self.every / 60)
        return min(int(count), MAX_LATENTS)
