"""Importing this module makes all of Kibitz available to fairseq's commands."""

from typing import Any

from kibitz.training import patches, registry  # noqa: F401


def _build_ranking(task: Any, split: str, cases: int) -> Any:
    """Import the slow evaluation package only when `--best-checkpoint-metric mrr` needs it."""
    from kibitz.evaluation.validation_ranking import ValidationRanking

    return ValidationRanking(task, split, cases)


patches.extend_validation(_build_ranking)
