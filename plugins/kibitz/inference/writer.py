"""This module generates and ranks comments as plain text, for every kind of model."""

import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import torch
from fairseq.dataclass.configs import GenerationConfig

from kibitz.core.model import has_latents
from kibitz.corpus.examples import Example
from kibitz.decoding.generator import Generator, Hypothesis, LatentSampling
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.inference.ranker import Ranker, Ranking
from kibitz.inference.suggestion import Options, Prompt, Suggestion, select_diverse
from kibitz.training.dataset import collate, on_device
from kibitz.training.precision import AUTO, reduced

_INPUTS_AT_ONCE = 64


class Writer:
    """A Writer wraps a trained model. It is the base of `Commenter` and `Replier`."""

    def __init__(self, task: Any, model: Any, precision: str = AUTO) -> None:
        """Precision `auto` ranks in bfloat16 where that is faster, but writes in fp32. In
        generation, one rounding error can change a word, and with it the rest of the comment."""
        self.task, self.model, self.precision = task, model, precision
        self._writing_model = model if precision == AUTO else reduced(model, precision)
        self.generator = lru_cache(16)(self._build_generator)

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def sentiments(self) -> tuple[str, ...]:
        """Return the sentiment classes that can be asked for, the most negative first."""
        return self.task.profile.sentiments if getattr(self.model, "takes_sentiment", False) else ()

    def check_options(self, options: Options) -> None:
        """Raise a KibitzError if the options ask for something that this model cannot do."""
        self.generator(replace(options, seed=None))

    def write(self, prompts: Sequence[Prompt]) -> list[list[Suggestion]]:
        """Answer each prompt. Those whose options differ only in the seed share a batch."""
        by_options = defaultdict(list)
        for index, prompt in enumerate(prompts):
            by_options[replace(prompt.options, seed=None)].append(index)
        drawn: dict[int, list[Suggestion]] = {}
        for options, indices in by_options.items():
            found = self.draw(self.generator(options), [prompts[index] for index in indices])
            drawn.update(zip(indices, found, strict=True))
        return [self._select(prompt, drawn[index]) for index, prompt in enumerate(prompts)]

    def draw(self, generator: Generator, prompts: Sequence[Prompt]) -> list[list[Suggestion]]:
        """Return everything that `generator` writes for each prompt, before any selection."""
        drawn: list[list[Suggestion]] = []
        for start in range(0, len(prompts), _INPUTS_AT_ONCE):
            examples = list(map(_seeded_example, prompts[start : start + _INPUTS_AT_ONCE]))
            sample = collate(list(enumerate(examples)), self.task.dimensions)
            found = generator.generate([self._writing_model], on_device(sample, self.device))
            drawn += [
                [self._suggestion(each, len(example.context) - 1) for each in found[row]]
                for example, row in zip(examples, sample["id"].argsort(), strict=True)
            ]
        return drawn

    def ranker(self, ranking: Ranking) -> Ranker:
        return Ranker(self.task, self._ranking_model, ranking)

    def _rank(self, example: Example, candidates: Sequence[str], **ranking: Any) -> list[float]:
        if isinstance(candidates, str):
            raise KibitzError("candidates is a list of texts, not one string")
        ranker, encode = self.ranker(Ranking(**ranking)), self.task.profile.vocabulary.encode
        if not candidates:
            return []
        tokens = [encode(clean_text(text)) for text in candidates]
        return ranker.scores([example], [tokens])[ranker.scoring][0].tolist()

    @cached_property
    def _ranking_model(self) -> Any:
        return reduced(self.model, AUTO) if self.precision == AUTO else self._writing_model

    def _build_generator(self, options: Options) -> Generator:
        sampling = LatentSampling(
            options.n,
            options.sentiment,
            options.latent_temperature,
            seed=0,  # each example brings its own
            held=options.hold_latent,
            draws_per_latent=options.oversample,
            steering=options.steering,
        )
        beam, nbest = options.beam or 1, 1
        if not has_latents(self.model):
            sampling = replace(sampling, latents=1, draws_per_latent=1)
            beam, nbest = options.plain_beam(), options.n * options.oversample
        search = GenerationConfig(
            beam=beam,
            nbest=nbest,
            sampling=options.top_p is not None,
            sampling_topp=options.top_p or -1.0,
            no_repeat_ngram_size=options.no_repeat_ngram,
        )
        return self.task.generator([self._writing_model], search, sampling, options.block_words)

    def _select(self, prompt: Prompt, drawn: list[Suggestion]) -> list[Suggestion]:
        if (oversample := prompt.options.oversample) > 1:
            wanted = [each.sentiment for each in drawn[::oversample]]
            drawn = select_diverse(drawn, wanted, prompt.context_texts, prompt.recent_texts or ())
        if prompt.recent_texts is not None:
            prompt.recent_texts.extend(each.text for each in drawn)
        return drawn

    def _suggestion(self, hypothesis: Hypothesis, input_tokens: int) -> Suggestion:
        asked, attention = hypothesis.get("sentiment"), hypothesis["attention"]
        return Suggestion(
            text=self.task.profile.vocabulary.decode(hypothesis["tokens"].tolist()),
            sentiment=None if asked is None else self.sentiments[asked],
            score=float(hypothesis["score"]),
            attention=tuple(attention[:input_tokens].mean(1).tolist()) if len(attention) else None,
        )


def _seeded_example(prompt: Prompt) -> Example:
    seed = prompt.options.seed
    return replace(prompt.example, seed=secrets.randbits(63) if seed is None else seed)
