"""This module turns a model's draws into an answer: it retrieves more, reranks, and chooses."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np
import torch

from kibitz.core.collation import batch_in_order
from kibitz.decoding.blocklist import contains_any
from kibitz.decoding.options import ALL, MIXED, PREDICTED, REFERENCE, RETRIEVED, WRITTEN
from kibitz.errors import KibitzError
from kibitz.inference.ranker import MEAN, Ranking
from kibitz.inference.reranker import RETRIEVED_PRIOR, WRITTEN_PRIOR
from kibitz.inference.suggestion import COPY_REACH, Prompt, Suggestion, select_diverse
from kibitz.metrics.copies import is_copy
from kibitz.sentiment import class_index

_POOL = 10  # so many times `oversample` more comments are retrieved than are asked for
_QUERY_LINES, _QUERY_SECONDS = 3, 15  # the latest speech joins the context's comments in a query
# A small model's long comments are often smooth from word to word, yet make no sense. The reranker
# cannot see that, so each written token costs this much of its log-odds.
_TOKEN_COST = 0.35
_WRONG_SENTIMENT_COST = 10.0


def choose(writer: Any, prompt: Prompt, drawn: list[Suggestion]) -> list[Suggestion]:
    """Return the answer to a prompt, given all that the model drew for it."""
    options, source = prompt.options, writer.source_for(prompt.options)
    if source != WRITTEN or options.oversample > 1:
        wanted = [each.sentiment for each in drawn[:: writer.draws_for_each(options)]]
        if source == RETRIEVED:
            wanted = _wanted_classes(writer, prompt)
        if source != WRITTEN:
            drawn = _with_retrieved(writer, prompt, drawn, wanted)
        drawn = select_diverse(
            _judged(writer, _scored(writer, prompt, drawn)),
            wanted,
            prompt.context_texts,
            prompt.recent_texts or (),
            reranked=writer.rescores,
        )
    if prompt.recent_texts is not None:
        prompt.recent_texts.extend(each.text for each in drawn)
    return drawn


def asked_classes(sentiment: str | int, names: Sequence[str]) -> Sequence[str] | None:
    """Return the classes that `sentiment` names, or None if it leaves them to each moment."""
    if (mode := str(sentiment).strip().lower()) in (MIXED, PREDICTED, REFERENCE):
        return None
    return names if mode == ALL else [names[class_index(sentiment, len(names))]]


@torch.no_grad()
def _wanted_classes(writer: Any, prompt: Prompt) -> list[str | None]:
    """Choose each comment's class when none is written. None allows any."""
    options, names = prompt.options, writer.task.profile.sentiments
    if asked := asked_classes(options.sentiment, names):
        return [name for name in asked for _ in range(options.n)]
    if (mode := str(options.sentiment).strip().lower()) == REFERENCE:
        if prompt.example.sentiment is None:
            raise KibitzError("the sentiment `reference` needs a prepared split to come from")
        return [names[prompt.example.sentiment]] * options.n
    if not writer.sentiments:
        return [None] * options.n
    batch = batch_in_order([prompt.example], writer.task.dimensions, writer.device)
    logits = writer.model.predict_sentiment(writer.model.encode(batch))[0].float().cpu().numpy()
    scores = np.tile(logits, (options.n, 1))
    if mode == MIXED:
        seed = None if options.seed is None else [options.seed % 2**64, prompt.example.second]
        scores += np.random.default_rng(seed).gumbel(size=scores.shape)
    return [names[index] for index in scores.argmax(1)]


def _with_retrieved(
    writer: Any, prompt: Prompt, drawn: list[Suggestion], wanted: Sequence[str | None]
) -> list[Suggestion]:
    """Add real comments of the wanted classes. One that the model also wrote counts as real."""
    options, names = prompt.options, writer.task.profile.sentiments
    pool = _POOL * options.oversample + options.n
    places = {
        name: max(pool * count // len(wanted), count) for name, count in Counter(wanted).items()
    }
    blocked = contains_any(options.block_words)
    shown = [*prompt.context_texts[-COPY_REACH:], *(prompt.recent_texts or ())]
    found: dict[str, Suggestion] = {}
    lines = zip(prompt.speech_texts or (), prompt.speech_ages or repeat(0), strict=False)
    just_said = [line for line, age in lines if age <= _QUERY_SECONDS][-_QUERY_LINES:]
    query = [*prompt.context_texts, *just_said]
    for text, label in writer.index.candidates(query):
        sentiment = None if None in places else names[label]
        if places.get(sentiment) and not blocked(text) and not is_copy(text, shown):
            found[text] = Suggestion(text, sentiment, 0.0, generated=False)
            places[sentiment] -= 1
            if not any(places.values()):
                break
    return [*(each for each in drawn if each.text not in found), *found.values()]


def _judged(writer: Any, pool: list[Suggestion]) -> list[Suggestion]:
    """Lower the score of each suggestion in which the writer's labeller finds another sentiment."""
    if not (writer.labeller and pool):
        return pool
    names = writer.sentiments
    found = writer.labeller.label([each.text for each in pool], len(names)).index
    return [
        replace(each, score=each.score - _WRONG_SENTIMENT_COST * (names[index] != each.sentiment))
        for each, index in zip(pool, found, strict=True)
    ]


def _scored(writer: Any, prompt: Prompt, pool: list[Suggestion]) -> list[Suggestion]:
    """Give every suggestion the score to choose by. Most models rescore only retrieved ones."""
    reranker = writer.learned_reranker
    is_retrieved = {each.text: each.retrieved for each in pool if writer.rescores or each.retrieved}
    if not (texts := list(is_retrieved)):
        return pool
    own = {
        name: rows[0] for name, rows in writer.model_scores([prompt], [texts], Ranking()).items()
    }
    if reranker:
        priors = [RETRIEVED_PRIOR if each else WRITTEN_PRIOR for each in is_retrieved.values()]
        scores = reranker.scores(prompt, texts, own, priors)
        encode = writer.task.profile.vocabulary.encode
        scores -= [0 if is_retrieved[text] else _TOKEN_COST * len(encode(text)) for text in texts]
    elif writer.rescores:
        scores = next(iter(own.values()))
    else:
        scores = own.get(MEAN, next(iter(own.values())))  # a model that only ranks has no mean
    found = dict(zip(texts, scores.tolist(), strict=True))
    return [replace(each, score=found.get(each.text, each.score)) for each in pool]
