"""The latent-sampling generator: draw latents for each context, and search under each draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.sequence_generator import SequenceGenerator
from torch import Tensor

from kibitz.decoding.generator import Hypothesis, context_noise
from kibitz.errors import KibitzError
from kibitz.layers.draw import Draw
from kibitz.layers.noise import Noise
from kibitz.layers.records import Batch
from kibitz.models.comment_model import CommentModel, has_latents
from kibitz.sentiment import class_index

MAX_LATENTS = 1000
PREDICTED, MIXED, ALL, REFERENCE = MODES = ("predicted", "mixed", "all", "reference")
STEERING = 3.0
_ROWS_AT_ONCE = 512  # bounds memory, however many latents and beams are asked for


@dataclass(frozen=True)
class LatentSampling:
    latents: int = 1
    sentiment: str | int = PREDICTED  # a class, or one of MODES
    temperature: float = 1.0
    seed: int = 1
    held: str | None = None  # a level of the latents that stays the same from draw to draw
    spares: int = 1  # each latent is drawn so many times, with one sentiment, to choose from
    steering: float = STEERING

    @property
    def mode(self) -> str:
        return str(self.sentiment).strip().lower()

    def check(self, model: Any) -> None:
        """Refuse what `model` cannot do."""
        if self.mode not in (PREDICTED, MIXED) and not getattr(model, "takes_sentiment", False):
            raise KibitzError(
                "this model cannot be asked for a sentiment; sotvae can, and so can "
                "latent_seq2seq with --latent-prior mixture"
            )
        levels = getattr(model, "levels", ())
        if self.held and (len(levels) < 2 or self.held not in levels):
            choice = f"choose {' or '.join(levels)}" if len(levels) > 1 else "only sarn has two"
            raise KibitzError(
                f"cannot hold the latent level {self.held!r} while another varies: {choice}"
            )
        if not has_latents(model) and (self.latents, self.temperature) != (1, 1):
            raise KibitzError(
                "this model has no latents to sample; use --beam with --nbest, or --sampling, or "
                "train it as --arch latent_seq2seq --base-arch ARCH"
            )


class LatentGenerator:
    """Gives each context its hypotheses by sentiment, then by latent, then best first."""

    def __init__(
        self,
        search: SequenceGenerator,
        model: CommentModel,
        sentiments: Sequence[str],
        sampling: LatentSampling,
        nbest: int = 1,
    ) -> None:
        self.search, self._model, self._sampling, self._nbest = search, model, sampling, nbest
        self.eos = search.eos
        self._classes: list[int] = []
        if sampling.mode == ALL:
            self._classes = list(range(len(sentiments)))
        elif sampling.mode not in MODES:
            try:
                self._classes = [class_index(sampling.sentiment, len(sentiments))]
            except KibitzError as error:
                raise KibitzError(f"{error}; or {', '.join(MODES)}") from error
        self._draws = sampling.latents * sampling.spares * max(1, len(self._classes))
        self.hypotheses = self._draws * nbest

    @torch.no_grad()
    def generate(
        self, models: Any, sample: dict[str, Any], **options: Any
    ) -> list[list[Hypothesis]]:
        batch, prefixes = Batch.from_sample(sample), options.get("prefix_tokens")
        encoded = self._model.encode(batch)
        noise = context_noise(batch, self._sampling.seed)

        results: list[list[Hypothesis]] = [[] for _ in batch.context]
        everything = torch.arange(len(results) * self._draws, device=batch.context.device)
        for rows in everything.split(max(1, _ROWS_AT_ONCE // self.search.beam_size)):
            contexts, spares = rows // self._draws, rows % self._sampling.spares
            turns = rows % self._draws // self._sampling.spares
            own, shared = encoded.select(contexts), noise.select(contexts)
            turn_noise, sentiment = shared.fork(turns % self._sampling.latents), None
            row_noise = turn_noise.fork(spares)
            if self._model.takes_sentiment:
                sentiment = self._sentiment(own, batch, contexts, turns, turn_noise)
                row_noise = row_noise.fork(sentiment)
            sampling = self._sampling
            draw = Draw(
                row_noise, sampling.temperature, sentiment, sampling.held, shared, sampling.steering
            )
            net_input = {
                "src_tokens": batch.context[contexts],
                "state": self._model.draw(own, draw),
            }
            found = self.search.generate(
                models,
                {"id": row_noise.keys, "net_input": net_input},
                prefix_tokens=None if prefixes is None else prefixes[contexts],
            )
            asked = [None] * len(rows) if sentiment is None else sentiment.tolist()
            for context, index, best in zip(contexts.tolist(), asked, found, strict=True):
                results[context] += [each | {"sentiment": index} for each in best[: self._nbest]]
        return results

    def _sentiment(
        self, encoded: Any, batch: Batch, contexts: Tensor, turns: Tensor, noise: Noise
    ) -> Tensor:
        if self._classes:
            return turns.new_tensor(self._classes)[turns // self._sampling.latents]
        if self._sampling.mode == REFERENCE:
            if batch.sentiment is None:
                raise KibitzError("the sentiment `reference` needs a prepared split to come from")
            return batch.sentiment[contexts]
        logits = self._model.predict_sentiment(encoded).float()
        if self._sampling.mode == MIXED:
            return noise.fork("sentiment").choice(logits.softmax(-1)).squeeze(1)
        return logits.argmax(-1)
