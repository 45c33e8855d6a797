"""This module runs the stages: propose, filter, score, select."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from operator import not_
from pathlib import Path
from typing import Protocol

from kibitz.decoding.options import BOTH, RERANKER, WRITTEN, Options, Ranking
from kibitz.errors import KibitzError
from kibitz.pipeline.abilities import Model, Scores
from kibitz.pipeline.filters import SelfHarm
from kibitz.pipeline.index import CommentSearch
from kibitz.pipeline.model import LoadedModel
from kibitz.pipeline.records import SELF_HARM, Answer, Candidate, Filter, Prompt, Proposer, Scorer
from kibitz.pipeline.reranker.features import REACH
from kibitz.pipeline.reranker.network import Reranker
from kibitz.pipeline.selection import Selection
from kibitz.pipeline.writer import Writer
from kibitz.progress import Progress


class Drawing(Protocol):
    """This is the first proposer, which takes many prompts at once and settles the sentiments."""

    def check(self, options: Options) -> None: ...

    def draw(self, prompts: Sequence[Prompt]) -> list[Answer]: ...

    def wanted(self, prompt: Prompt, drawn: Sequence[Candidate]) -> list[str | None]: ...


@dataclass(frozen=True)
class Flow:
    """A Flow answers prompts. It needs no network, so a model behind a server has one too."""

    model: Model
    writer: Drawing
    retriever: Proposer | None
    proposers: Sequence[Proposer]
    filters: Sequence[Filter]
    scorers: Sequence[Scorer]
    selection: Selection

    @property
    def reach(self) -> int:
        return self.model.abilities.comments

    @property
    def retrieves(self) -> bool:
        return self.retriever is not None

    def settle(self, options: Options) -> Options:
        """Fill in the defaults that depend on this pipeline, and refuse what it cannot do."""
        if options.mmi_model or options.search:
            if not self.model.abilities.posts:
                raise KibitzError("mmi_model and search are for models of replies")
            oversample = 1 if options.mmi_model else options.oversample  # MMI itself chooses
            options = replace(options, source=WRITTEN, oversample=oversample)
        source = options.source or (BOTH if self.retriever and options.oversample > 1 else WRITTEN)
        if source != WRITTEN and not self.retriever:
            raise KibitzError(
                "this model has no comments to retrieve; `kibitz index DATA CHECKPOINT` adds them, "
                "and `kibitz export --with-index` keeps them"
            )
        self.writer.check(options := replace(options, source=source))
        return options

    def write(self, prompts: Sequence[Prompt], progress: Progress = iter) -> list[Answer]:
        """Answer each prompt.

        The model draws for many at once. The other stages take them in turn,
        since a moment of a track must know what the one before has chosen.
        """
        settle = cache(self.settle)
        prompts = [replace(each, options=settle(each.options)) for each in prompts]
        searches = {
            data: CommentSearch(Path(data)) for data in {p.options.search for p in prompts} if data
        }
        answers, size = [], self.model.abilities.at_once
        for start in progress(range(0, len(prompts), size)):
            batch = prompts[start : start + size]
            declined = list(map(self._declines, batch))
            draws = iter(self.writer.draw(list(compress(batch, map(not_, declined)))))
            for prompt, is_declined in zip(batch, declined, strict=True):
                if is_declined:
                    answers.append(Answer((), [SELF_HARM] * prompt.options.n))
                    continue
                answer = self._answer(prompt, drawn := next(draws))
                answer.refused += drawn.refused
                if answer and (data := prompt.options.search):
                    found = self._filter(prompt, searches[data].nearest(answer, prompt.options))
                    answer = Answer(found, (answer.refused + found.refused).elements())
                prompt.shown.extend(each.text for each in answer)
                answers.append(answer)
        return answers

    def _declines(self, prompt: Prompt) -> bool:
        """Tell whether the context speaks of self-harm. No model is then asked, and no server."""
        stages = (each for each in self.filters if isinstance(each, SelfHarm))
        return any(any(each.check(prompt, [Candidate("")])) for each in stages)

    def _answer(self, prompt: Prompt, drawn: list[Candidate]) -> Answer:
        options = prompt.options
        retrievers = [self.retriever] if self.retriever and options.source != WRITTEN else []
        if not (retrievers or self.proposers or options.oversample > 1):
            return self._filter(prompt, drawn)  # there is nothing to choose
        prompt, pool = replace(prompt, wanted=self.writer.wanted(prompt, drawn)), drawn
        given: dict[str, dict[str, float]] = defaultdict(dict)  # the proposers' scores, by text
        for proposer in (*self.proposers, *retrievers):
            # The last to propose a text keeps it, so a real comment never counts as generated.
            new = {each.text: each for each in proposer.propose(prompt)}
            for text, each in new.items():
                given[text].update(each.scores)
                new[text] = replace(each, scores=given[text])
            pool = [*(each for each in pool if each.text not in new), *new.values()]
        allowed = self._filter(prompt, pool)
        chosen = self.selection.select(prompt, self._score(prompt, allowed)) if allowed else []
        return Answer(chosen, allowed.refused.elements())

    def _filter(self, prompt: Prompt, pool: list[Candidate]) -> Answer:
        refusals: list[str] = []
        for stage in self.filters:
            reasons = list(stage.check(prompt, pool))
            pool = [each for each, reason in zip(pool, reasons, strict=True) if not reason]
            refusals += filter(None, reasons)
        return Answer(pool, refusals)

    def _score(self, prompt: Prompt, pool: list[Candidate]) -> list[Candidate]:
        for scorer in self.scorers:
            pool = [
                replace(each, scores={**each.scores, scorer.name: float(score)})
                for each, score in zip(pool, scorer.score(prompt, pool), strict=True)
            ]
        return pool

    def rank(
        self,
        prompts: Sequence[Prompt],
        candidates: Sequence[Sequence[str]],
        ranking: Ranking,
        progress: Progress = iter,
    ) -> list[Scores]:
        raise KibitzError("this model only writes comments, and cannot rank them")


@dataclass(frozen=True)
class Pipeline(Flow):
    """A Pipeline is the Flow of a network, which also ranks. `kibitz.load` builds it whole."""

    model: LoadedModel
    writer: Writer
    reranker: Reranker | None

    @property
    def reach(self) -> int:
        """Return how many earlier comments the model or its reranker reads."""
        return max(self.model.reach, REACH if self.reranker else 0)

    def rank(
        self,
        prompts: Sequence[Prompt],
        candidates: Sequence[Sequence[str]],
        ranking: Ranking,
        progress: Progress = iter,
    ) -> list[Scores]:
        """Score each prompt's candidates: first as `ranking` asks, then in the model's own ways."""
        if ranking.scoring == RERANKER and not self.reranker:
            raise KibitzError("this model has no reranker; `kibitz fit-reranker` adds one")
        if not (self.reranker and ranking.scoring in (None, RERANKER)):
            return self.model.scores(prompts, candidates, ranking, progress)
        # The reranker was fitted on the scores of the default ranking.
        read = own = self.model.scores(prompts, candidates, Ranking(), progress)
        if replace(ranking, scoring=None, seed=Ranking.seed) != Ranking():
            own = self.model.scores(prompts, candidates, replace(ranking, scoring=None), progress)
        contexts = (prompt.context for prompt in prompts)
        reranked = map(self.reranker.scores, contexts, candidates, read)
        return [{RERANKER: first} | rest for first, rest in zip(reranked, own, strict=True)]
