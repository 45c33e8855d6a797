"""This module scores given comments, with `model.step`, as generation does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from kibitz.core import CommentModel


@torch.no_grad()
def log_likelihoods(
    model: CommentModel, state: Any, comments: Sequence[np.ndarray], rows: np.ndarray
) -> np.ndarray:
    """Return the log-likelihood of each comment, given its row of `state`.

    Each comment includes its end token. `rows[i]` is the row of `state` for comment i, and every
    row must appear. The comments of a row form a prefix tree, so a shared prefix is decoded once.
    """
    device = next(model.parameters()).device
    lengths = np.array(list(map(len, comments)))
    tokens, starts = np.concatenate(comments), lengths.cumsum() - lengths
    totals, alive = np.zeros(len(comments)), np.arange(len(comments))
    previous = np.full(rows.max() + 1, comments[0][-1])  # a decoder first reads the end token
    for position in range(lengths.max()):
        logits, state = model.step(state, torch.from_numpy(previous).to(device))
        words = tokens[starts[alive] + position]
        totals[alive] += logits.log_softmax(-1, dtype=torch.float32)[rows, words].cpu().numpy()

        going = lengths[alive] > position + 1
        if going.any():
            vocabulary = logits.shape[-1]
            branches, rows = np.unique(rows[going] * vocabulary + words[going], return_inverse=True)
            parents, previous = np.divmod(branches, vocabulary)
            state, alive = state.select(torch.from_numpy(parents).to(device)), alive[going]
    return totals
