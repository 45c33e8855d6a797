"""This module scores candidate comments, in the same way for every kind of model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.special import logsumexp

from kibitz.core import Batch, CommentModel, Draw
from kibitz.core.collation import batch_in_order
from kibitz.corpus.examples import Example, HistoryCache
from kibitz.decoding.generator import context_noise
from kibitz.decoding.likelihood import log_likelihoods
from kibitz.decoding.options import MEAN, MIXED, PMI, REFERENCE, SUM, Ranking
from kibitz.errors import KibitzError
from kibitz.progress import Progress

_CANDIDATES_AT_ONCE = 512
_REMEMBERED = 5000  # likelihoods that a track keeps before it starts afresh

Tokens = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class _Query:
    example: Example
    comments: list[np.ndarray]


class Ranker:
    """A Ranker scores candidate comments by their likelihood, or by a matching model's output."""

    def __init__(self, task: Any, model: CommentModel, ranking: Ranking) -> None:
        self._task, self._model, self._ranking = task, model, ranking
        self._device, self._cache_key = next(model.parameters()).device, (model, ranking)
        self.scoring = ranking.scoring or (PMI if task.cfg.context_dropout else MEAN)
        if not self._model.writes:
            self.scoring = "match"

    @torch.no_grad()
    def scores(
        self,
        examples: Sequence[Example],
        candidates: Sequence[Sequence[Tokens]],
        progress: Progress = iter,
    ) -> dict[str, list[np.ndarray]]:
        """Return the scores by `self.scoring`, and by sum and mean, which are computed anyway."""
        queries = [
            _Query(example, list(map(self._task.candidate, own)))
            for example, own in zip(examples, candidates, strict=True)
        ]
        if not self._model.writes:
            return {self.scoring: list(map(self._match_scores, progress(queries)))}

        totals, classes = self._likelihoods(queries, self._ranking.rank_sentiment, progress)
        lengths = [np.array(list(map(len, query.comments))) for query in queries]
        scores = {SUM: totals, MEAN: list(map(np.divide, totals, lengths))}
        if self.scoring == PMI:
            unconditional = self._without_context(queries, classes, progress)
            scores[PMI] = [
                (total - base) / length**self._ranking.length_exponent
                for total, base, length in zip(totals, unconditional, lengths, strict=True)
            ]
        return scores

    def _match_scores(self, query: _Query) -> np.ndarray:
        pairs = [replace(query.example, comment=comment) for comment in query.comments]
        return self._model.match(self._batch(pairs)).float().cpu().numpy()

    def _without_context(
        self, queries: list[_Query], classes: list[int | None], progress: Progress
    ) -> list[np.ndarray]:
        """Score the candidates with no context, for PMI. A text is scored once for each class."""
        texts: dict[int | None, set[tuple[int, ...]]] = defaultdict(set)
        for query, sentiment in zip(queries, classes, strict=True):
            texts[sentiment].update(tuple(comment.tolist()) for comment in query.comments)
        cache = queries[0].example.cache or HistoryCache()
        by_class = cache.likelihoods.setdefault(self._cache_key, defaultdict(dict))
        for sentiment, unique in texts.items():
            known = by_class[sentiment]
            if len(known) > _REMEMBERED:
                known.clear()
            # They are sorted so that texts with a shared prefix are in one batch.
            if new := sorted(unique - known.keys()):
                empty = Example(np.empty(0), sentiment=sentiment).without_context()
                mode = MIXED if sentiment is None else REFERENCE
                query = _Query(empty, list(map(np.array, new)))
                known.update(
                    zip(new, self._likelihoods([query], mode, progress)[0][0], strict=True)
                )
        return [
            np.array([by_class[sentiment][tuple(comment.tolist())] for comment in query.comments])
            for query, sentiment in zip(queries, classes, strict=True)
        ]

    def _likelihoods(
        self, queries: list[_Query], mode: str, progress: Progress
    ) -> tuple[list[np.ndarray], list[int | None]]:
        """Return each query's log-likelihoods, and the sentiment class that they assume."""
        order = sorted(range(len(queries)), key=lambda at: -len(queries[at].example.context))
        owners = np.repeat(order, [len(queries[at].comments) for at in order])
        comments = [comment for at in order for comment in queries[at].comments]
        totals = np.empty(len(comments))
        classes: dict[int, int | None] = {}
        for start in progress(range(0, len(comments), _CANDIDATES_AT_ONCE)):
            chunk = slice(start, start + _CANDIDATES_AT_ONCE)
            present, rows = np.unique(owners[chunk], return_inverse=True)
            batch = self._batch([queries[at].example for at in present])
            totals[chunk], assumed = self._marginal_likelihoods(batch, comments[chunk], rows, mode)
            classes.update(zip(present.tolist(), assumed, strict=True))
        ends = np.cumsum([len(query.comments) for query in queries])
        by_query = np.split(totals[owners.argsort(kind="stable")], ends[:-1])
        return by_query, [classes[at] for at in range(len(queries))]

    def _marginal_likelihoods(
        self, batch: Batch, comments: list[np.ndarray], rows: np.ndarray, mode: str
    ) -> tuple[np.ndarray, list[int | None]]:
        """Average likelihoods over latents and classes. `rows` gives each comment's context."""
        model, latents = self._model, self._ranking.rank_latents if self._model.has_latents else 0
        encoded, sizes = model.encode(batch), self._task.dimensions
        noise = context_noise(batch, self._ranking.seed, sizes.pad)
        contexts = len(batch.context)
        choices: list[tuple[torch.Tensor | None, Any]] = [(None, 0.0)]  # classes, log-weights
        assumed: list[int | None] = [None] * contexts
        if model.takes_sentiment and (mode == REFERENCE or not model.sentiment_is_optional):
            prior = model.predict_sentiment(encoded).float().log_softmax(-1)
            if mode == MIXED:
                weights = enumerate(prior.cpu().numpy()[rows].T)
                choices = [(torch.full_like(noise.keys, index), each) for index, each in weights]
            else:
                sentiment = batch.sentiment if mode == REFERENCE else prior.argmax(-1)
                if sentiment is None:
                    raise KibitzError("the sentiment `reference` needs the model's own classes")
                choices, assumed = [(sentiment, 0.0)], sentiment.tolist()

        terms, temperature = [], min(latents, 1)  # a temperature of 0 takes the prior's mean
        for sentiment, weight in choices:
            for draw_index in range(max(latents, 1)):
                state = model.draw(encoded, Draw(noise.fork(draw_index), temperature, sentiment))
                terms.append(log_likelihoods(model, state, comments, rows, sizes.eos) + weight)
        return logsumexp(terms, 0) - np.log(max(latents, 1)), assumed

    def _batch(self, examples: Sequence[Example]) -> Batch:
        return batch_in_order(examples, self._task.dimensions, self._device)
