"""This module proposes the model's own comments. Its draws also settle the wanted sentiments."""

import math
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from fairseq.dataclass.configs import GenerationConfig

from kibitz.core.collation import collate, on_device
from kibitz.corpus.examples import Example
from kibitz.decoding.generator import Generator, Hypothesis, LatentSampling, build_generator
from kibitz.decoding.mmi import MMIReranker
from kibitz.decoding.options import ALL, MIXED, MODES, PLAIN_BEAM, REFERENCE, RETRIEVED, Options
from kibitz.errors import KibitzError
from kibitz.pipeline.model import LoadedModel
from kibitz.pipeline.records import FIT, Answer, Candidate, Context, Prompt
from kibitz.sentiment import class_index
from kibitz.storage.checkpoints import load_reverse_model
from kibitz.text.length import count_words, whole_sentences

_REDRAWS, _REDRAW_TOP_P = 6, 0.95  # for a comment of which no draw is within `max_words`
_TOKENS_A_WORD = (2, 7)  # an English tokenizer spends up to six on two Chinese characters
_SPARE_TOKENS = 3  # for marks and emoji


class Writer:
    """A Writer draws comments from a model. A choice among them gets at least `fewest_draws`."""

    def __init__(self, model: LoadedModel, fewest_draws: int = 1) -> None:
        self._model, self._fewest_draws = model, fewest_draws
        self._generators = lru_cache(16)(self._build_generator)

    def __reduce__(self) -> tuple[Any, ...]:
        return Writer, (self._model, self._fewest_draws)

    def generator(self, options: Options, max_tokens: int | None = None) -> Generator:
        own = replace(options, seed=None, source=None, title=None, examples=(), max_words=None)
        return self._generators(own, max_tokens)

    def check(self, options: Options) -> None:
        """Raise a KibitzError if the options ask for something that the model cannot do."""
        if options.source != RETRIEVED:
            self.generator(options)
        elif options.mode not in MODES:
            class_index(options.sentiment, len(self._model.task.profile.sentiments))

    def draw(self, prompts: Sequence[Prompt]) -> list[Answer]:
        """Return each prompt's draws. Those whose options differ only in the seed share a batch."""
        alike, keys = defaultdict(list), [self._batch_key(each.options) for each in prompts]
        for key, prompt in zip(keys, prompts, strict=True):
            alike[key].append(prompt)
        drawn = {key: iter(self._draw_alike(own)) for key, own in alike.items()}
        return [Answer(next(drawn[key])) for key in keys]

    def _batch_key(self, options: Options) -> Options:
        """A backbone's every step is costly, so its prompts may also differ in their `n`."""
        mixes = self._model.network.is_pretrained and not options.max_words
        return replace(options.unseeded, n=1) if mixes else options.unseeded

    def _draw_alike(self, prompts: Sequence[Prompt]) -> list[list[Candidate]]:
        options = prompts[0].options
        if options.source == RETRIEVED:
            return [[] for _ in prompts]
        seeds = (
            secrets.randbits(63) if p.options.seed is None else p.options.seed for p in prompts
        )
        examples = [replace(p.example, seed=seed) for p, seed in zip(prompts, seeds, strict=True)]
        if not options.max_words:
            counts = [(p.options.n, self._draws_for_each(p.options)) for p in prompts]
            return self._draw(examples, options, counts=counts if len({*counts}) > 1 else ())
        alike, drawn = defaultdict(list), dict[int, list[Candidate]]()
        for at, prompt in enumerate(prompts):
            alike[self._max_tokens(prompt.context, options.max_words)].append(at)
        for max_tokens, places in alike.items():
            found = self._draw_short([examples[at] for at in places], options, max_tokens)
            drawn.update(zip(places, found, strict=True))
        return [drawn[at] for at in range(len(prompts))]

    def _draw(
        self,
        examples: Sequence[Example],
        options: Options,
        max_tokens: int | None = None,
        counts: Sequence[tuple[int, int]] = (),
    ) -> list[list[Candidate]]:
        model = self._model
        sample = on_device(collate(list(enumerate(examples)), model.task.dimensions), model.device)
        own = {"counts": [counts[at] for at in sample["id"].tolist()]} if counts else {}
        found = self.generator(options, max_tokens).generate([model.for_writing], sample, **own)
        return [
            [self._candidate(each, example, options.max_words, max_tokens) for each in found[row]]
            for example, row in zip(examples, sample["id"].argsort().tolist(), strict=True)
        ]

    def _draw_short(
        self, examples: Sequence[Example], options: Options, max_tokens: int
    ) -> list[list[Candidate]]:
        """Draw again, with sampled words, for each comment that has no draw within the bound."""
        drawn, size = self._draw(examples, options, max_tokens), self._draws_for_each(options)
        if not (options.top_p or self._model.network.samples_words):
            options = replace(options, top_p=_REDRAW_TOP_P)

        def gaps(own: list[Candidate]) -> list[slice]:
            places = (slice(start, start + size) for start in range(0, len(own), size))
            return [place for place in places if not any(each.text for each in own[place])]

        for turn in range(1, _REDRAWS + 1):
            if not (lacking := [at for at, own in enumerate(drawn) if gaps(own)]):
                break
            # The step is large, so that a redraw is not the first draw of a neighbouring seed.
            again = [replace(examples[at], seed=examples[at].seed + (turn << 32)) for at in lacking]
            for at, new in zip(lacking, self._draw(again, options, max_tokens), strict=True):
                for place in gaps(drawn[at]):
                    if len(new[place]) == len(drawn[at][place]):
                        drawn[at][place] = new[place]
        return drawn

    def _max_tokens(self, context: Context, max_words: int) -> int:
        """Return enough tokens for `max_words` words in the language of the context."""
        task, text = self._model.task, " ".join([*context.texts[-3:], *context.speech[-3:]])
        rate = len(task.profile.vocabulary.encode(text)) / max(count_words(text), 1)
        low, high = _TOKENS_A_WORD
        tokens = min(max(math.ceil(rate), low), high) * max_words + _SPARE_TOKENS
        return min(tokens, task.cfg.max_comment_tokens)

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

    def _build_generator(self, options: Options, max_tokens: int | None) -> Generator:
        model, beam = self._model, self._beam(options)
        if reverse := options.mmi_model:
            if model.network.has_variety:
                raise KibitzError(
                    "MMI reranks the beam of a model without latents, such as seq2seq"
                )
            whole_beam = self.generator(replace(options, n=beam, mmi_model=None), max_tokens)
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
            max_len_b=max_tokens or GenerationConfig.max_len_b,
            sampling=options.top_p is not None,
            sampling_topp=options.top_p or -1.0,
            no_repeat_ngram_size=options.no_repeat_ngram,
        )
        networks = [model.for_writing]
        return build_generator(model.task, networks, search, sampling, options.block_words)

    def _candidate(
        self, draw: Hypothesis, example: Example, max_words: int | None, max_tokens: int | None
    ) -> Candidate:
        asked, attention, tokens = draw.get("sentiment"), draw["attention"], draw["tokens"].tolist()
        is_cut = max_tokens is not None and len(tokens) > max_tokens  # the last one ends it
        input_tokens = len(example.context) - 1
        return Candidate(
            whole_sentences(self._model.task.profile.vocabulary.decode(tokens), max_words, is_cut),
            None if asked is None else self._model.sentiments[asked],
            scores={FIT: float(draw["score"])},
            attention=tuple(attention[:input_tokens].mean(1).tolist()) if len(attention) else None,
        )
