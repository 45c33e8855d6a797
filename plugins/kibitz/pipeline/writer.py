"""This module proposes the model's own comments. Its draws also settle the wanted sentiments."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from fairseq.dataclass.configs import GenerationConfig

from kibitz.core.collation import collate, on_device
from kibitz.decoding.generator import Generator, Hypothesis, LatentSampling, build_generator
from kibitz.decoding.mmi import MMIReranker
from kibitz.decoding.options import ALL, MIXED, MODES, PLAIN_BEAM, REFERENCE, RETRIEVED, Options
from kibitz.errors import KibitzError
from kibitz.pipeline.model import LoadedModel
from kibitz.pipeline.records import FIT, Candidate, Prompt
from kibitz.sentiment import class_index
from kibitz.storage.checkpoints import load_reverse_model


class Writer:
    """A Writer draws comments from a model. A choice among them gets at least `fewest_draws`."""

    def __init__(self, model: LoadedModel, fewest_draws: int = 1) -> None:
        self._model, self._fewest_draws = model, fewest_draws
        self._generators = lru_cache(16)(self._build_generator)

    def __reduce__(self) -> tuple[Any, ...]:
        return Writer, (self._model, self._fewest_draws)

    def generator(self, options: Options) -> Generator:
        return self._generators(replace(options, seed=None, source=None))

    def check(self, options: Options) -> None:
        """Raise a KibitzError if the options ask for something that the model cannot do."""
        if options.source != RETRIEVED:
            self.generator(options)
        elif options.mode not in MODES:
            class_index(options.sentiment, len(self._model.task.profile.sentiments))

    def draw(self, prompts: Sequence[Prompt]) -> list[list[Candidate]]:
        """Return every draw for each prompt. Their options may differ only in the seed."""
        model, options = self._model, prompts[0].options
        if options.source == RETRIEVED:
            return [[] for _ in prompts]
        seeds = (
            secrets.randbits(63) if p.options.seed is None else p.options.seed for p in prompts
        )
        examples = [replace(p.example, seed=seed) for p, seed in zip(prompts, seeds, strict=True)]
        sample = on_device(collate(list(enumerate(examples)), model.task.dimensions), model.device)
        found = self.generator(options).generate([model.for_writing], sample)
        return [
            [self._candidate(each, len(example.context) - 1) for each in found[row]]
            for example, row in zip(examples, sample["id"].argsort().tolist(), strict=True)
        ]

    def wanted(self, prompt: Prompt, drawn: Sequence[Candidate]) -> list[str | None]:
        """Return each comment's sentiment: that of its draws, or else as they would have it."""
        options, names = prompt.options, self._model.task.profile.sentiments
        if drawn:
            return [each.sentiment for each in drawn[:: self._draws_for_each(options)]]
        if options.mode == ALL:
            return [name for name in names for _ in range(options.n)]
        if options.mode not in MODES:
            return [names[class_index(options.sentiment, len(names))]] * options.n
        if options.mode == REFERENCE:
            if prompt.example.sentiment is None:
                raise KibitzError("the sentiment `reference` needs a prepared split to come from")
            return [names[prompt.example.sentiment]] * options.n
        if not (shares := self._model.forecast([prompt])[0].sentiments):
            return [None] * options.n
        scores = np.tile(np.log(np.maximum(shares, 1e-30)), (options.n, 1))
        if options.mode == MIXED:
            seed = None if options.seed is None else [options.seed % 2**64, prompt.context.second]
            scores += np.random.default_rng(seed).gumbel(size=scores.shape)
        return [names[index] for index in scores.argmax(1)]

    def describe(self, options: Options) -> str:
        """Say in a few words how the words are found, such as `beam 10`."""
        network, beam = self._model.network, self._beam(options)
        search = (
            f"beam {beam}" if beam > 1 else "sampled words" if network.samples_words else "greedy"
        )
        search = f"top-p {options.top_p}" if options.top_p else search
        return search + " under each latent" * network.has_latents

    def _draws_for_each(self, options: Options) -> int:
        has_choice = options.oversample > 1 and self._model.network.has_variety
        return max(options.oversample, self._fewest_draws // options.n * has_choice)

    def _beam(self, options: Options) -> int:
        if self._model.network.has_variety:
            return options.beam or 1
        # Without latents, one beam gives every draw.
        usual = options.beam or (1 if options.top_p else PLAIN_BEAM)
        return max(usual, options.n * options.oversample)

    def _build_generator(self, options: Options) -> Generator:
        model, beam = self._model, self._beam(options)
        if reverse := options.mmi_model:
            if model.network.has_variety:
                raise KibitzError(
                    "MMI reranks the beam of a model without latents, such as seq2seq"
                )
            whole_beam = self.generator(replace(options, n=beam, mmi_model=None))
            reverse_model = load_reverse_model(Path(reverse), model.task.profile)
            return MMIReranker(whole_beam, reverse_model, options.n)
        latents, draws, nbest = options.n, self._draws_for_each(options), 1
        if not model.network.has_variety:
            latents, draws, nbest = 1, 1, latents * draws
        sampling = LatentSampling(
            latents,
            options.sentiment,
            options.latent_temperature,
            seed=0,  # each example brings its own
            held=options.hold_latent,
            draws_per_latent=draws,
            steering=options.steering,
        )
        search = GenerationConfig(
            beam=beam,
            nbest=nbest,
            sampling=options.top_p is not None,
            sampling_topp=options.top_p or -1.0,
            no_repeat_ngram_size=options.no_repeat_ngram,
        )
        networks = [model.for_writing]
        return build_generator(model.task, networks, search, sampling, options.block_words)

    def _candidate(self, hypothesis: Hypothesis, input_tokens: int) -> Candidate:
        asked, attention = hypothesis.get("sentiment"), hypothesis["attention"]
        return Candidate(
            self._model.task.profile.vocabulary.decode(hypothesis["tokens"].tolist()),
            None if asked is None else self._model.sentiments[asked],
            scores={FIT: float(hypothesis["score"])},
            attention=tuple(attention[:input_tokens].mean(1).tolist()) if len(attention) else None,
        )
