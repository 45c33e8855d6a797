"""This module scores given comments, by the model's `score`, or else with its `step`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from kibitz.core import CommentModel
from kibitz.core.rows import to_device


@torch.no_grad()
def log_likelihoods(
    model: CommentModel, state: Any, comments: Sequence[np.ndarray], rows: np.ndarray, eos: int
) -> np.ndarray:
    """Return the log-likelihood of each comment, given its row of `state`.

    `rows[i]` is the row of `state` for comment i, and every
    row must appear. The comments of a row form a prefix tree, so a shared prefix is decoded once.
    """
    device = next(model.parameters()).device
    if (whole := model.score(state, comments, rows)) is not None:
        return whole.cpu().numpy()
    lengths = np.array(list(map(len, comments)))
    tokens, starts = np.concatenate(comments), lengths.cumsum() - lengths
    totals = torch.zeros(len(comments), dtype=torch.float64, device=device)
    alive = np.arange(len(comments))
    previous = np.full(rows.max() + 1, eos)  # a decoder first reads the end token
    for position in range(lengths.max()):
        logits, state = model.step(state, to_device(previous, device))
        words = tokens[starts[alive] + position]
        scored, row, word = to_device(np.stack([alive, rows, words]), device)
        totals[scored] += logits.log_softmax(-1, dtype=torch.float32)[row, word]

        going = lengths[alive] > position + 1
        if going.any():
            vocabulary = logits.shape[-1]
            branches, rows = np.unique(rows[going] * vocabulary + words[going], return_inverse=True)
            parents, previous = np.divmod(branches, vocabulary)
            state, alive = state.select(torch.from_numpy(parents)), alive[going]
    return totals.cpu().numpy()
