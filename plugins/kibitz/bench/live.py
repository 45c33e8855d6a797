"""This module times a live stream's comments, near its start and after two hours."""

import time
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import torch

import kibitz
from kibitz.corpus.moments import TASK
from kibitz.decoding.options import SOURCES, WRITTEN
from kibitz.errors import InputError
from kibitz.formats import Comment
from kibitz.inference.commenter import read_viewer_comments
from kibitz.inference.track import Track

_EARLY, _LATE = 120, 7200  # seconds
_VIEWERS, _COMMENTS = 3, 5  # a second


def measure_live(model: Path, comments: Path, seconds: int = 30) -> dict[str, Any]:
    """Replay a file's comments, and time five comments for each of so many seconds.

    Each source is timed after two minutes, and the default one also after two hours.
    """
    commenter: Any = kibitz.load(model)
    texts = [each.text for each in read_viewer_comments(comments)]
    if commenter.task.name != TASK or not texts:
        raise InputError(model, f"must be a video model, and {comments} must hold comments")

    def timed(source: str | None, start: int) -> dict[str, float]:
        track = Track(commenter.pipeline, every=1, n=_COMMENTS, seed=1, source=source)
        times, replay = [], cycle(texts)
        for second in range(1, start + seconds):
            if second == start - _EARLY + 1:  # so that both stages time the same texts
                replay = cycle(texts)
            for _ in range(_VIEWERS):
                track.add_viewer_comment(Comment(second - 1, next(replay)))
            began, prompt = time.perf_counter(), track.prompt(second)
            assert prompt
            if second < start:
                commenter.forecast([prompt])  # it reads the second, and writes nothing
            else:
                commenter.write([prompt])
                times.append(1000 * (time.perf_counter() - began))
        return {f"p{at}_ms": round(float(np.percentile(times, at)), 1) for at in (50, 95)}

    sources = SOURCES if commenter.pipeline.retriever else [WRITTEN]
    return {
        "threads": torch.get_num_threads(),
        "after_two_minutes": {source: timed(source, _EARLY) for source in sources},
        "after_two_hours": timed(None, _LATE),
    }
