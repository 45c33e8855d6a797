"""Importing this module registers Kibitz with fairseq."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import Any

from kibitz import criterions, fairseq_patches, models, optimizers, schedulers, tasks  # noqa: F401

for package in (models, criterions, tasks):
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")


def _build_ranking(task: Any, split: str, cases: int) -> Callable[[Any], float]:
    """Load the ranking for `--best-checkpoint-metric mrr`, by name as the other plugins are.

    It builds on inference, which imports this module, so it is loaded only when a run asks for it.
    """
    ranking = import_module("kibitz.evaluation.validation_ranking")
    return ranking.ValidationRanking(task, split, cases)


fairseq_patches.apply()
fairseq_patches.extend_validation(_build_ranking)
