"""This module puts the stages of a pipeline together."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kibitz.core.precision import AUTO
from kibitz.core.stock import as_comment_model
from kibitz.pipeline import Filter, Pipeline, Proposer, Scorer
from kibitz.pipeline.abilities import Abilities
from kibitz.pipeline.filters import Audience, BlockedWords, Direction, Moderation, SelfHarm
from kibitz.pipeline.index import Retriever
from kibitz.pipeline.model import LoadedModel
from kibitz.pipeline.reranker.network import Reranker
from kibitz.pipeline.scorers import Aptness, Likelihood, Relevance, Reranking
from kibitz.pipeline.selection import Selection
from kibitz.pipeline.writer import Writer

_FEWEST_DRAWS = 16  # for a choice by scores that can tell which draws fit


def standard_filters(abilities: Abilities) -> tuple[Filter, ...]:
    """Return the filters of every pipeline, whether its model is a network or a server."""
    audience = [Audience(abilities.posts)] * abilities.is_general
    return SelfHarm(), Direction(), *audience, BlockedWords(), Moderation()


def build_pipeline(
    task: Any,
    network: Any,
    precision: str = AUTO,
    reranker: Reranker | None = None,
    index: Path | None = None,
    proposers: Sequence[Proposer] = (),
    filters: Sequence[Filter] = (),
    scorers: Sequence[Scorer] = (),
) -> Pipeline:
    """Return the pipeline of a network in memory. The given stages join Kibitz's own."""
    model = LoadedModel(task, as_comment_model(network), precision)
    fit: Scorer = Relevance(model) if model.network.is_pretrained else Likelihood(model)
    judges_fit = bool(reranker) or model.network.is_pretrained
    return Pipeline(
        model,
        Writer(model, _FEWEST_DRAWS if judges_fit else 1),
        Retriever(index, task.profile) if index else None,
        tuple(proposers),
        (*standard_filters(model.abilities), *filters),
        (Reranking(model, reranker) if reranker else fit, *scorers),
        Selection(judges_fit),
        reranker,
    )


def choosing_apt(pipeline: Pipeline, draws: int) -> Pipeline:
    """Return a backbone's pipeline with fewer draws, and a choice that costs less for each."""
    model, (_, *others) = pipeline.model, pipeline.scorers
    return replace(pipeline, writer=Writer(model, draws), scorers=(Aptness(model), *others))
