"""This module generates and ranks comments as plain text, for every kind of model."""

import logging
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.dataclass.configs import GenerationConfig

from kibitz.core.collation import collate, on_device
from kibitz.core.precision import AUTO, reduced
from kibitz.core.stock import as_comment_model
from kibitz.corpus.examples import Example
from kibitz.decoding.generator import Generator, Hypothesis, LatentSampling, build_generator
from kibitz.decoding.options import BOTH, RETRIEVED, WRITTEN, Options
from kibitz.errors import KibitzError
from kibitz.formats import clean_text
from kibitz.inference.choosing import asked_classes, choose
from kibitz.inference.ranker import RERANKER, Ranker, Ranking
from kibitz.inference.reranker import Reranker
from kibitz.inference.retrieval import CommentIndex
from kibitz.inference.suggestion import Prompt, Suggestion
from kibitz.progress import Progress
from kibitz.sentiment import Labeller

logger = logging.getLogger(__name__)

_CHECKED_TEXTS = 200  # a sample of so many tells whether an input is unknown
_INPUTS_AT_ONCE = 64
_FEWEST_DRAWS = 16


class Writer:
    """A Writer wraps a trained model. It is the base of `Commenter` and `Replier`."""

    def __init__(self, task: Any, model: Any, precision: str = AUTO) -> None:
        """Precision `auto` ranks in bfloat16 where that is faster, but writes in fp32. In
        generation, one rounding error can change a word, and with it the rest of the comment."""
        self.task, self.model, self.precision = task, as_comment_model(model), precision
        self.learned_reranker: Reranker | None = None
        self.index_file: Path | None = None
        self.labeller: Labeller | None = None  # prefers the draws that have the asked sentiment
        self._prepare()

    def _prepare(self) -> None:
        is_auto = self.precision == AUTO
        self._writing_model = self.model if is_auto else reduced(self.model, self.precision)
        self.generator = lru_cache(16)(self._build_generator)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the model itself. What was derived from it is made again for the new process."""
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("_writing_model", "generator")
            and not isinstance(getattr(type(self), name, None), cached_property)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    @property
    def sentiments(self) -> tuple[str, ...]:
        """Return the sentiment classes that can be asked for, the most negative first."""
        return self.task.profile.sentiments if getattr(self.model, "takes_sentiment", False) else ()

    @cached_property
    def index(self) -> CommentIndex:
        """Return the training comments that can be retrieved. They are read at the first use."""
        if self.index_file is None:
            raise KibitzError(
                "this model has no comments to retrieve; `kibitz index DATA CHECKPOINT` adds them, "
                "and `kibitz export --with-index` keeps them"
            )
        return CommentIndex.open(self.index_file, self.task.profile)

    def source_for(self, options: Options) -> str:
        """Return the options' source. Unasked, comments are retrieved only for a reranker."""
        can_choose = self.learned_reranker and self.index_file and options.oversample > 1
        return options.source or (BOTH if can_choose else WRITTEN)

    @property
    def rescores(self) -> bool:
        """Tell whether draws are scored again before the choice: by a reranker, or by `pmi`."""
        return self.learned_reranker is not None or getattr(self.model, "is_pretrained", False)

    def draws_for_each(self, options: Options) -> int:
        """Return the draws for each comment asked for. A choice by new scores needs several."""
        is_judged = self.rescores and options.oversample > 1
        fewest = _FEWEST_DRAWS // options.n if is_judged and self.model.has_variety else 1
        return max(options.oversample, fewest)

    def describe_decoding(self, options: Options) -> str:
        """Say in a few words how comments are decoded, such as `beam 10`."""
        model = self.model
        beam = options.beam or 1 if model.has_variety else options.plain_beam()
        search = "sampled words" if model.samples_words else "greedy"
        search = (
            f"top-p {options.top_p}" if options.top_p else f"beam {beam}" if beam > 1 else search
        )
        return search + " under each latent" * model.has_latents

    def check_options(self, options: Options) -> None:
        """Raise a KibitzError if the options ask for something that this model cannot do."""
        if (source := self.source_for(options)) != RETRIEVED:
            self.generator(replace(options, seed=None))
        if source != WRITTEN:
            asked_classes(options.sentiment, self.index.profile.sentiments)  # this opens the index

    def warn_if_unknown(self, texts: Sequence[str], what: str) -> None:
        """Say so if most of the texts are outside the vocabulary, as another language would be."""
        sample = texts[:: max(1, len(texts) // _CHECKED_TEXTS)]
        if (share := self.task.profile.vocabulary.unknown_share(sample)) > 0.5:
            logger.warning(
                "This model does not know %.0f%% of the text of %s, so what it writes may not fit. "
                "Was it trained on this language?",
                100 * share,
                what,
            )

    def write(self, prompts: Sequence[Prompt]) -> list[list[Suggestion]]:
        """Answer each prompt. Those whose options differ only in the seed share a batch."""
        by_options = defaultdict(list)
        for index, prompt in enumerate(prompts):
            by_options[replace(prompt.options, seed=None)].append(index)
        drawn: dict[int, list[Suggestion]] = {}
        for options, indices in by_options.items():
            self.check_options(options)
            if self.source_for(options) != RETRIEVED:
                found = self.draw(self.generator(options), [prompts[index] for index in indices])
                drawn.update(zip(indices, found, strict=True))
        return [choose(self, prompt, drawn.get(at, [])) for at, prompt in enumerate(prompts)]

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

    def scores(
        self,
        prompts: Sequence[Prompt],
        candidates: Sequence[Sequence[str]],
        ranking: Ranking,
        progress: Progress = iter,
    ) -> dict[str, list[np.ndarray]]:
        """Score each prompt's candidates: first as `ranking` asks, then by the model's own ways."""
        reranker = self.learned_reranker
        if ranking.scoring == RERANKER and reranker is None:
            raise KibitzError("this model has no reranker; `kibitz fit-reranker` adds one")
        if reranker is None or ranking.scoring not in (None, RERANKER):
            return self.model_scores(prompts, candidates, ranking, progress)
        read = own = self.model_scores(prompts, candidates, Ranking(), progress)
        if replace(ranking, scoring=None, seed=Ranking.seed) != Ranking():
            own = self.model_scores(prompts, candidates, replace(ranking, scoring=None), progress)
        reranked = [
            reranker.scores(prompt, texts, {name: read[name][at] for name in read})
            for at, (prompt, texts) in enumerate(zip(prompts, candidates, strict=True))
        ]
        return {RERANKER: reranked} | own

    def model_scores(
        self,
        prompts: Sequence[Prompt],
        candidates: Sequence[Sequence[str]],
        ranking: Ranking,
        progress: Progress = iter,
    ) -> dict[str, list[np.ndarray]]:
        """This is `scores` without the reranker."""
        ranker, encode = self.ranker(ranking), cache(self.task.profile.vocabulary.encode)
        tokens = [list(map(encode, texts)) for texts in candidates]
        scores = ranker.scores([prompt.example for prompt in prompts], tokens, progress)
        return {ranker.scoring: scores[ranker.scoring]} | scores

    def _rank(self, prompt: Prompt, candidates: Sequence[str], **ranking: Any) -> list[float]:
        if isinstance(candidates, str):
            raise KibitzError("candidates is a list of texts, not one string")
        asked, texts = Ranking(**ranking), list(map(clean_text, candidates))
        return (
            next(iter(self.scores([prompt], [texts], asked).values()))[0].tolist() if texts else []
        )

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
            draws_per_latent=self.draws_for_each(options),
            steering=options.steering,
        )
        beam, nbest = options.beam or 1, 1
        if not self.model.has_variety:
            sampling = replace(sampling, latents=1, draws_per_latent=1)
            beam, nbest = options.plain_beam(), options.n * options.oversample
        search = GenerationConfig(
            beam=beam,
            nbest=nbest,
            sampling=options.top_p is not None,
            sampling_topp=options.top_p or -1.0,
            no_repeat_ngram_size=options.no_repeat_ngram,
        )
        return build_generator(
            self.task, [self._writing_model], search, sampling, options.block_words
        )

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
