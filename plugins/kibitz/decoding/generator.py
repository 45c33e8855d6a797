"""The latent-sampling generator: draw latents for each context, and search under each draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import torch
from fairseq.sequence_generator import SequenceGenerator
from torch import Tensor

from kibitz.errors import KibitzError
from kibitz.layers.noise import Noise
from kibitz.layers.records import Batch
from kibitz.models.latent_model import Draw, LatentModel
from kibitz.sentiment import class_index
from kibitz.text.vocabulary import PAD

MAX_LATENTS = 1000
PREDICTED, MIXED, ALL, REFERENCE = MODES = ("predicted", "mixed", "all", "reference")
_ROWS_AT_ONCE = 512  # bounds memory, however many latents and beams are asked for

Hypothesis = dict[str, Any]  # fairseq's, with the `sentiment` that it was asked to have


@dataclass(frozen=True)
class LatentSampling:
    latents: int = 1
    sentiment: str | int = PREDICTED  # a class, or one of MODES
    temperature: float = 1.0
    seed: int = 1


class LatentGenerator:
    """Gives each context its hypotheses by sentiment, then by latent, then best first."""

    def __init__(
        self,
        search: SequenceGenerator,
        model: LatentModel,
        sentiments: Sequence[str],
        sampling: LatentSampling,
        nbest: int = 1,
    ) -> None:
        self._search, self._model, self._sampling, self._nbest = search, model, sampling, nbest
        self.eos = search.eos
        self._mode = str(sampling.sentiment).strip().lower()
        self._classes: list[int] = []
        if self._mode == ALL:
            self._classes = list(range(len(sentiments)))
        elif self._mode not in MODES:
            try:
                self._classes = [class_index(sampling.sentiment, len(sentiments))]
            except KibitzError as error:
                raise KibitzError(f"{error}; or {', '.join(MODES)}") from error
        self._draws = sampling.latents * max(1, len(self._classes))
        self.hypotheses = self._draws * nbest

    @torch.no_grad()
    def generate(
        self,
        models: Any,
        sample: dict[str, Any],
        prefix_tokens: Tensor | None = None,
        constraints: Tensor | None = None,
    ) -> list[list[Hypothesis]]:
        if constraints is not None:
            raise KibitzError("--constraints does not work with latent sampling")
        batch = Batch.from_sample(sample)
        encoded = self._model.encode(batch)
        noise = context_noise(batch, self._sampling.seed)

        results: list[list[Hypothesis]] = [[] for _ in batch.context]
        everything = torch.arange(len(results) * self._draws, device=batch.context.device)
        for rows in everything.split(max(1, _ROWS_AT_ONCE // self._search.beam_size)):
            contexts, turns = rows // self._draws, rows % self._draws
            own = encoded.select(contexts)
            row_noise = noise.select(contexts).fork(turns % self._sampling.latents)
            sentiment = self._sentiment(own, batch, contexts, turns, row_noise)
            row_noise = row_noise.fork(sentiment)
            state = self._model.draw(own, Draw(row_noise, self._sampling.temperature, sentiment))
            found = self._search.generate(
                models,
                {
                    "id": row_noise.keys,
                    "net_input": {"src_tokens": batch.context[contexts], "state": state},
                },
                prefix_tokens=None if prefix_tokens is None else prefix_tokens[contexts],
            )
            for context, asked, best in zip(
                contexts.tolist(), sentiment.tolist(), found, strict=True
            ):
                results[context] += [each | {"sentiment": asked} for each in best[: self._nbest]]
        return results

    def _sentiment(
        self, encoded: Any, batch: Batch, contexts: Tensor, turns: Tensor, noise: Noise
    ) -> Tensor:
        if self._classes:
            return turns.new_tensor(self._classes)[turns // self._sampling.latents]
        if self._mode == REFERENCE:
            if batch.sentiment is None:
                raise KibitzError(
                    "the sentiment `reference` needs a prepared split to take it from"
                )
            return batch.sentiment[contexts]
        logits = self._model.predict_sentiment(encoded).float()
        if self._mode == MIXED:
            return noise.fork("sentiment").choice(logits.softmax(-1)).squeeze(1)
        return logits.argmax(-1)


def context_noise(batch: Batch, seed: int) -> Noise:
    """Keyed by the seed, the context's words and the second, and so by nothing about the batch."""
    seconds = [0] * len(batch.context) if batch.seconds is None else batch.seconds.tolist()
    identities = (
        repr((seed, second, [token for token in context if token != PAD])).encode()
        for second, context in zip(seconds, batch.context.tolist(), strict=True)
    )
    digests = (blake2b(identity, digest_size=8).digest() for identity in identities)
    keys = [int.from_bytes(digest, "little", signed=True) for digest in digests]
    return Noise(torch.tensor(keys, device=batch.context.device))
