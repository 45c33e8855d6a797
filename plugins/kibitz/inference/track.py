"""This module schedules a pipeline's comments along a video or a live stream."""

import math
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from kibitz.corpus.examples import HistoryCache
from kibitz.decoding.options import ALL, MAX_LATENTS, Options, Pace
from kibitz.formats import Comment
from kibitz.inference.listener import WORDLESS, Listener
from kibitz.media.speech import Line
from kibitz.pipeline import Candidate, Context, Prompt
from kibitz.pipeline.abilities import Engine, Forecast
from kibitz.pipeline.reranker.features import SPEECH_REACH
from kibitz.starter import language_of

_DEFAULT_DENSITY = 30  # comments a minute, for a model that cannot predict one
_DENSITY_RANGE = (2, 120)  # outside it, a screen is empty for long, or too full to read
_MOST_FROM_SPEECH = 240  # with no viewers' comments on the screen, a peak has more room
_RECENT_COMMENTS = 50  # a track avoids repeating so many of its latest comments
_REMEMBERED = 500  # a general language model has enough to say to avoid so many
_LONGEST_DELAY = 1.99  # seconds, by which a listener's comment misses the even beat
_LINES_FOR_LANGUAGE = 100
_MAX_OWN_CONTEXT = 8  # a context of the model's own comments is cleared at this length
_OWN_CONTEXT_TOP_P = 0.3  # from no context, greedy search finds only a few stock phrases
_TIME = attrgetter("time")


class Track:
    """A Track schedules generated comments along a video or a live stream.

    At each moment, call `prompt`, `Pipeline.write`, then `place`. A model that has speech
    or viewers' comments never reads its own, so it cannot drift. With neither, its own comments
    are its context. It would copy them until one phrase filled the track, so that context is
    cleared regularly, and the words are sampled. A general language model that cannot predict
    the pace follows the speech instead; see `Listener`.
    """

    def __init__(self, pipeline: Engine, **options: Any) -> None:
        self._pipeline, self._model = pipeline, pipeline.model
        self.configure(**options)
        self._viewer_comments: list[Comment] = []
        self._own_context: list[Comment] = []
        self._speech: list[Line] = []
        abilities = self._model.abilities
        self._listener = Listener() if abilities.is_general and not abilities.forecasts else None
        self._recent_texts: deque[str] = deque(
            maxlen=_REMEMBERED if abilities.is_general else _RECENT_COMMENTS
        )
        self._cache = HistoryCache()
        self._remainder = 0.5  # of a comment; starting at a half rounds counts to the nearest

    def configure(
        self, every: int = 2, density: float | None = None, n: int | None = None, **options: Any
    ) -> None:
        """Replace the `Pace` and the `Options`, and keep the history."""
        pace, asked = Pace(every, density, n), Options(n=n or 1, **options)
        self.pace, self.options = pace, self._pipeline.settle(asked)

    @property
    def uses_own_context(self) -> bool:
        sees = self._model.abilities.is_general and self._model.abilities.pictures
        return not (self._viewer_comments or self._speech or sees)

    @property
    def lines_held(self) -> int:
        """Return the number of lines in memory: the latest that have begun, and those to come."""
        return len(self._speech)

    def add_viewer_comment(self, comment: Comment) -> None:
        insort(self._viewer_comments, comment, key=_TIME)

    def add_speech(self, line: Line) -> None:
        """Add a line that is said, for a model that `reads_speech`. It is seen once `heard`."""
        if self._model.abilities.speech_lines:
            insort(self._speech, self.heard(line), key=_TIME)

    def heard(self, line: Line) -> Line:
        """Return a line at the time from which it is seen: its start, or for a listener its end."""
        return self._listener.finished(line) if self._listener else line

    def is_wordless(self, second: int) -> bool:
        """Tell whether no line that is held lies near `second`."""
        at = bisect_left(self._speech, float(second - WORDLESS), key=_TIME)
        return at == len(self._speech) or self._speech[at].time > second + WORDLESS

    def prompt(self, second: int, frames: np.ndarray | None = None) -> Prompt | None:
        """Return the prompt for `second`, or None if no comment is due. `frames` end there."""
        history = self._own_context if self.uses_own_context else self._viewer_comments
        return self._if_due(self._moment(history, second, frames))

    def forecast_and_prompt(
        self, second: int, frames: np.ndarray | None = None
    ) -> tuple[Forecast, Prompt | None]:
        """Return the viewers' `Forecast`, which never reads generated comments, and `prompt`."""
        moment = self._moment(self._viewer_comments, second, frames)
        [forecast] = self._model.forecast([moment])
        if self.uses_own_context:
            return forecast, self.prompt(second, frames)
        return forecast, self._if_due(moment, forecast)

    def _moment(self, history: list[Comment], second: int, frames: np.ndarray | None) -> Prompt:
        comments = _latest(history, second, max(self._pipeline.reach, _RECENT_COMMENTS))
        lines = _latest(self._speech, second, max(self._model.abilities.speech_lines, SPEECH_REACH))
        context = Context(*comments, *lines, frames, second)
        if self._model.abilities.recognizer and self._speech:
            # The lines to come count too, so that an opening song does not set the language.
            language = language_of(each.text for each in self._speech[:_LINES_FOR_LANGUAGE])
            seen = frames if self.is_wordless(second) else None
            context = replace(context, frames=seen, language=language)
        prompt = self._model.prompt(context, self.options)
        return replace(prompt, example=replace(prompt.example, cache=self._cache))

    def _if_due(self, prompt: Prompt, forecast: Forecast | None = None) -> Prompt | None:
        if not (count := self.pace.n or self._comments_due(prompt, forecast)):
            return None
        options = self.options if count == self.options.n else replace(self.options, n=count)
        is_sampled = options.top_p or self._model.abilities.samples_words
        if self.uses_own_context and not (options.beam or is_sampled):
            options = replace(options, top_p=_OWN_CONTEXT_TOP_P)
        return replace(prompt, options=options, shown=self._recent_texts)

    def place(self, prompt: Prompt, chosen: Sequence[Candidate]) -> list[Comment]:
        """Return the chosen comments, spread until the next moment."""
        gap = self.pace.every / max(len(chosen), 1)
        latest = min(gap, _LONGEST_DELAY) if self._listener else 0
        placed = [
            Comment(
                round(prompt.context.second + turn * gap + latest * Listener.delay(each.text), 3),
                each.text,
                each.sentiment,
                generated=True,  # in a track, this marks all that no viewer of this video wrote
                retrieved=each.retrieved,
            )
            for turn, each in enumerate(chosen)
        ]
        if self.uses_own_context:
            is_full = len(self._own_context) >= _MAX_OWN_CONTEXT
            self._own_context = [] if is_full else self._own_context + placed
        return placed

    def _comments_due(self, prompt: Prompt, forecast: Forecast | None) -> int:
        density = self.pace.density
        if density is None and self._listener:
            if self._speech and self._listener.has_only_speech(prompt.context):
                classes = self._model.abilities.classes if self.options.mode == ALL else 1
                return self._listener.comments_due(prompt.context, self.pace.every, classes)
            density = Listener.DENSITY
        if density is None:
            predicted = (forecast or self._model.forecast([prompt])[0]).density
            low, high = _DENSITY_RANGE
            high = _MOST_FROM_SPEECH if self._speech and not self._viewer_comments else high
            density = _DEFAULT_DENSITY if predicted is None else min(max(predicted, low), high)
        if self.options.mode == ALL:
            density /= self._model.abilities.classes
        self._remainder, count = math.modf(self._remainder + density * self.pace.every / 60)
        return min(int(count), MAX_LATENTS)


def _latest(timeline: list[Any], second: int, count: int) -> tuple[list[str], list[int]]:
    """Return the texts and ages of the last `count` entries before `second`, and drop older ones.

    A live stream has no end, so its history must not keep growing.
    """
    end = bisect_left(timeline, float(second), key=_TIME)
    start = max(0, end - count)
    latest = timeline[start:end]
    del timeline[:start]
    return [each.text for each in latest], [second - int(each.time) for each in latest]
