"""The ranking of `kibitz evaluate`, for a model that is still in training."""

import logging
from copy import copy
from pathlib import Path
from typing import Any

from kibitz.corpus import moments
from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.candidates import CANDIDATES, LATER, SAME_VIDEO, set_exam
from kibitz.evaluation.entry import Entry
from kibitz.evaluation.examinee import Examinee
from kibitz.evaluation.judge import Judge
from kibitz.evaluation.protocol import Protocol
from kibitz.evaluation.splits import open_split
from kibitz.inference.commenter import Commenter
from kibitz.inference.replier import Replier

logger = logging.getLogger(__name__)

_FLAG = "--best-checkpoint-metric mrr"


class ValidationRanking:
    """This draws cases and decoys once, by the default protocol, and ranks them when called."""

    def __init__(self, task: Any, split_name: str, cases: int) -> None:
        if getattr(task.cfg, "reverse", False):
            raise KibitzError(f"{_FLAG} ranks comments, which a --reverse model does not write")
        self._task, self._data, protocol = task, Path(task.cfg.data), Protocol()
        split = open_split(self._data, split_name, getattr(task.cfg, "context_comments", 0))
        exam = set_exam(split, protocol.candidates, cases, protocol.seed)
        if exam.protocol == LATER and not exam.cases:  # `kibitz evaluate` falls back alike
            exam = set_exam(split, SAME_VIDEO, cases, protocol.seed)
        if not exam.cases:
            raise InputError(
                self._data,
                f"cannot be ranked for {_FLAG}: every {split.unit} of its {split_name} split has "
                f"fewer than {CANDIDATES} different comments to rank; choose loss or context_gain",
            )
        logger.info(
            "mrr ranks %d %ss of the %s split, with --candidates %s",
            len(exam.cases),
            split.unit,
            split_name,
            exam.protocol,
        )
        self._judge = Judge(exam, protocol.seed)

    def __call__(self, model: Any) -> float:
        """Return the MRR of the model, which must be in evaluation mode."""
        task = copy(self._task)  # the examinee changes its profile, which checkpoints store
        writer_class = Commenter if task.name == moments.TASK else Replier
        writer = writer_class(task, model)
        examinee = Examinee(Entry("validation", self._data), self._judge.seed, writer)
        examinee.sit(self._judge, count=len(writer.sentiments) or 1)
        examinee.rank(show_progress=False)
        return examinee.outcome.measures["mrr"].value
