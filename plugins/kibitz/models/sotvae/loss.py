"""This is So-TVAE's loss (Section 3.5), which the criterion `elbo` adds up.

The likelihood of a comment is an integral over the latent (Eq. 16), which cannot be computed.
Training therefore maximizes its lower bound (Eq. 17), given the moment and the sentiment (Eq. 18):

    loss = reconstruction + β · KL + γ · sentiment                                      (Eq. 21)

The reconstruction is the cross-entropy of `ModelOutput.words`, under one draw from the posterior.
The KL (Eq. 19) is `Latent.kl` of `ModelOutput.latents`, and the sentiment's term is defined here.
"""

from functools import partial

import torch.nn.functional as F
from torch import Tensor

from kibitz.core import Batch, LossTerm

# These are β and γ. The floor is not the paper's: without it the latent goes unused.
LOSS_WEIGHTS = {"kl_weight": 2.0, "sentiment_weight": 0.3, "kl_floor": 8.0}


def sentiment_terms(batch: Batch, **logits: Tensor | None) -> dict[str, LossTerm]:
    """Return Eq. 20 for each named prediction: its cross-entropy with the true sentiment."""
    return {
        name: LossTerm(partial(_cross_entropy, each, batch.sentiment), "sentiment_weight")
        for name, each in logits.items()
        if each is not None and batch.sentiment is not None
    }


def _cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), classes, reduction="sum")
