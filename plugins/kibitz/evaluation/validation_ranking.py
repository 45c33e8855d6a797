"""This module computes the MRR of `kibitz evaluate` during training, to choose checkpoints."""

import logging
from copy import copy
from pathlib import Path
from typing import Any

from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.candidates import CANDIDATES, build_ranking_task
from kibitz.evaluation.entry import Entry
from kibitz.evaluation.model_evaluator import ModelEvaluator
from kibitz.evaluation.protocol import Protocol
from kibitz.evaluation.scorer import Scorer
from kibitz.evaluation.splits import open_split
from kibitz.inference.loading import build_pipeline

logger = logging.getLogger(__name__)

_FLAG = "--best-checkpoint-metric mrr"


class ValidationRanking:
    """This draws cases and decoys once, by the default protocol, and ranks them when called."""

    def __init__(self, task: Any, split_name: str, cases: int) -> None:
        if task.dimensions.posts and task.cfg.reverse:
            raise KibitzError(f"{_FLAG} ranks comments, which a --reverse model does not write")
        self._task, self._data, protocol = task, Path(task.cfg.data), Protocol()
        split = open_split(
            self._data, split_name, 0 if task.dimensions.posts else task.window.comments
        )
        ranking = build_ranking_task(split, protocol.candidates, cases, protocol.seed)
        if not ranking.cases:
            raise InputError(
                self._data,
                f"cannot be ranked for {_FLAG}: every {split.unit} of its {split_name} split has "
                f"fewer than {CANDIDATES} different comments to rank; choose loss or context_gain",
            )
        logger.info(
            "mrr ranks %d %ss of the %s split, with --candidates %s",
            len(ranking.cases),
            split.unit,
            split_name,
            ranking.protocol,
        )
        self._scorer = Scorer(ranking, protocol.seed)

    def __call__(self, model: Any) -> float:
        """Return the MRR of the model, which must be in evaluation mode."""
        # The evaluator changes the task's profile, which checkpoints store.
        pipeline = build_pipeline(copy(self._task), model)
        count = len(pipeline.model.sentiments) or 1
        evaluator = ModelEvaluator(Entry("validation", self._data), pipeline, self._scorer, count)
        evaluator.rank(show_progress=False)
        return evaluator.outcome.measures["mrr"].value
