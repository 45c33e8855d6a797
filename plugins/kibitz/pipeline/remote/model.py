"""This module lets a model behind a server stand in a pipeline, in place of a trained network."""

import random
import secrets
from collections.abc import Sequence
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import numpy as np

from kibitz.corpus.examples import Example
from kibitz.decoding.options import ALL, MIXED, PREDICTED, WRITTEN, Options
from kibitz.errors import KibitzError, ServerError
from kibitz.media import FrameEncoder
from kibitz.pipeline import Answer, Candidate, Context, Prompt
from kibitz.pipeline.abilities import Abilities, Forecast
from kibitz.pipeline.remote import messages
from kibitz.pipeline.remote.client import NO_PICTURES, ChatClient
from kibitz.sentiment import class_index, class_names

_SENTIMENTS = tuple(class_names(3))
_REQUESTS_AT_ONCE, _COMMENTS_A_REQUEST = 4, 20
_MOST_SPARE = 10  # candidates to choose among, beyond those that are wanted
_POST_PICTURES = 4
_TOKENS_A_COMMENT, _SPARE_TOKENS, _REASONING_TOKENS = 48, 32, 4096
_TEMPERATURE, _HOTTEST = 0.9, 2.0
_MOST_BARREN = 12  # after so many answers in a row with no comment, more requests are a waste


class RemoteModel:
    """A RemoteModel reads plain texts and JPEG files. It predicts no sentiment and no pace."""

    def __init__(self, client: ChatClient, posts: bool) -> None:
        self._client = client
        self.abilities = Abilities(
            posts=posts,
            comments=0 if posts else messages.COMMENTS,
            speech_lines=0 if posts else messages.LINES,
            pictures=(_POST_PICTURES if posts else 1) * client.connection.pictures,
            sentiments=_SENTIMENTS,
            is_general=True,
            forecasts=False,
            at_once=2 * _REQUESTS_AT_ONCE,
        )

    def prompt(self, context: Context, options: Options) -> Prompt:
        context = context.cleaned().with_jpeg_files(self.abilities.pictures)
        return Prompt(context, Example(np.empty(0)), options)

    def forecast(self, prompts: Sequence[Prompt]) -> list[Forecast]:
        return [Forecast()] * len(prompts)

    def warnings(self, texts: Sequence[str], speech: Sequence[str] = ()) -> list[str]:
        limit = messages.POST_LENGTH if self.abilities.posts else messages.LINE_LENGTH
        cut = sum(len(text) > limit for text in (*texts, *speech))
        share = f"{cut:,} of {len(texts) + len(speech):,} texts"
        found = [f"Cut to the {limit:,} characters that are sent: {share}."] if cut else []
        return found + [NO_PICTURES] * (self._client.takes_pictures is False)

    def words(self, post: str) -> list[str]:
        return post[: messages.POST_LENGTH].split()

    def frame_encoder(self, instead: str | None = None) -> FrameEncoder:
        raise KibitzError("a model behind a server has no frame encoder")

    def warm_up(self) -> None:
        """Do nothing, since a request may cost money."""


class _Request(NamedTuple):
    place: int  # of its prompt
    prompt: Prompt
    sentiment: str | None
    comments: int
    seed: int


class RemoteWriter:
    """A RemoteWriter asks for several candidates in each request, and sends a few at once."""

    def __init__(self, client: ChatClient, posts: bool) -> None:
        self._client, self._posts = client, posts
        self._reasoning_tokens = self._barren = 0

    def check(self, options: Options) -> None:
        if options.source != WRITTEN or options.beam or options.hold_latent:
            raise KibitzError("a model behind a server takes no --source, --beam or --hold-latent")
        _sentiments(options)

    def wanted(self, prompt: Prompt, drawn: Sequence[Candidate]) -> list[str | None]:
        return [name for name in _sentiments(prompt.options) for _ in range(prompt.options.n)]

    def draw(self, prompts: Sequence[Prompt]) -> list[Answer]:
        requests = [each for at, prompt in enumerate(prompts) for each in _requests(at, prompt)]
        drawn = [Answer() for _ in prompts]
        # Unlike an executor's threads, a pool's do not hold up the exit after Ctrl-C.
        with ThreadPool(_REQUESTS_AT_ONCE) as pool:
            for request, answer in zip(requests, pool.imap(self._ask, requests), strict=True):
                drawn[request.place] += answer[: request.comments]
                drawn[request.place].refused += answer.refused
                self._give_up_if_barren(answer)
        return drawn

    def _ask(self, request: _Request) -> Answer:
        _, prompt, sentiment, count, seed = request
        options, room = prompt.options, self._reasoning_tokens
        each = min(6 * options.max_words + 8, 200) if options.max_words else _TOKENS_A_COMMENT
        completion = self._client.complete(
            *messages.request(prompt, self._posts, count, sentiment, seed),
            max_tokens=count * each + _SPARE_TOKENS + room,
            temperature=min(_TEMPERATURE * options.latent_temperature, _HOTTEST),
            top_p=options.top_p,
            seed=None if options.seed is None else seed,
        )
        if completion.is_cut and not (room or messages.without_reasoning(completion.text)):
            self._reasoning_tokens = _REASONING_TOKENS  # it spent them all on thinking
            return self._ask(request)
        return messages.read_answer(completion, sentiment, options.max_words)

    def _give_up_if_barren(self, answer: Answer) -> None:
        self._barren = 0 if answer else self._barren + 1
        if self._barren >= _MOST_BARREN:
            self._barren, last = 0, ", ".join(answer.refused)
            raise ServerError(
                f"{self._client.name} gave no comment in {_MOST_BARREN} answers in a row "
                f"(the last: {last}); try another model"
            )


def _sentiments(options: Options) -> Sequence[str | None]:
    """Return those to ask for. With no prediction to draw from, `mixed` leaves it to the model."""
    if options.mode in (MIXED, PREDICTED):
        return [None]
    if options.mode == ALL:
        return _SENTIMENTS
    return [_SENTIMENTS[class_index(options.sentiment, len(_SENTIMENTS))]]


def _requests(place: int, prompt: Prompt) -> list[_Request]:
    options = prompt.options
    total = options.n + min(options.n * (options.oversample - 1), _MOST_SPARE)
    seed = secrets.randbits(63) if options.seed is None else options.seed
    seeds = random.Random(f"{seed} {prompt.context.second}")
    return [
        _Request(place, prompt, name, min(total - done, _COMMENTS_A_REQUEST), seeds.getrandbits(31))
        for name in _sentiments(options)
        for done in range(0, total, _COMMENTS_A_REQUEST)
    ]
