"""These are the loss terms that several models share: of a sentiment, and of the pace."""

from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from kibitz.core import Batch, CommentModel, LossTerm


def sentiment_terms(batch: Batch, **logits: Tensor | None) -> dict[str, LossTerm]:
    """Return So-TVAE's Eq. 20 for each named prediction: its cross-entropy with the true class."""
    return {
        name: LossTerm(partial(_cross_entropy, each, batch.sentiment), "sentiment_weight")
        for name, each in logits.items()
        if each is not None and batch.sentiment is not None
    }


def pace_terms(batch: Batch, log_means: Tensor | None) -> dict[str, LossTerm]:
    """Return the loss of the predicted number of comments, if the batch has the true number."""
    if log_means is None or batch.following is None:
        return {}
    total = partial(_geometric_nll, log_means.float(), batch.following)
    return {"pace": LossTerm(total, "pace_weight")}


def prediction_terms(
    model: CommentModel, batch: Batch, encoded: Any, comment_sentiment: Tensor
) -> dict[str, LossTerm]:
    """Return the losses of the moment's predicted sentiment and pace, and of the comment's own."""
    predicted = model.predict_sentiment(encoded)
    terms = sentiment_terms(batch, sentiment=predicted, comment_sentiment=comment_sentiment)
    return terms | pace_terms(batch, model.predict_pace(encoded))


def _cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), classes, reduction="sum")


def _geometric_nll(log_means: Tensor, counts: Tensor) -> Tensor:
    """Return a geometric NLL. Comments come in bursts, which would dominate a Poisson loss."""
    return ((counts + 1) * F.softplus(log_means) - counts * log_means).sum()
