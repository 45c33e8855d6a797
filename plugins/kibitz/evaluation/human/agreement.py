"""How far raters agree beyond chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Agreement(NamedTuple):
    kappa: float | None  # None where it has no meaning
    rows: int  # those that two raters or more have rated


def fleiss_kappa(answers: Sequence[Sequence[int]]) -> Agreement:
    """`answers` holds the categories that raters gave each row.

    Where blanks leave rows with different numbers of raters, each row still counts equally.
    """
    shared = [row for row in answers if len(row) > 1]
    categories = sorted({answer for row in shared for answer in row})
    if len(categories) < 2:
        return Agreement(None, len(shared))
    counts = np.array([[row.count(category) for category in categories] for row in shared])
    raters = counts.sum(axis=1, keepdims=True)
    observed = (counts * (counts - 1) / (raters * (raters - 1))).sum(axis=1).mean()
    by_chance = ((counts / raters).mean(axis=0) ** 2).sum()
    return Agreement(float((observed - by_chance) / (1 - by_chance)), len(shared))
