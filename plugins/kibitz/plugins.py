"""Importing this module makes all of Kibitz available to fairseq's commands."""

from typing import Any

from kibitz.training import patches, registry  # noqa: F401


def _build_ranking(task: Any, split: str, cases: int) -> Any:
    """Only `--best-checkpoint-metric mrr` needs the evaluation package, which is slow to import."""
    from kibitz.evaluation.validation_ranking import ValidationRanking

    return ValidationRanking(task, split, cases)


patches.extend_validation(_build_ranking)
