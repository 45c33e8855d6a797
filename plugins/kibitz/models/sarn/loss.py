"""This is SARN's loss, which the criterion `elbo` adds up.

The likelihood of a reply sums over both levels of latents (Eq. 2). Training maximizes its lower
bound (Eq. 11), estimated from one draw (Eq. 13), and adds two terms that keep the latents in use:

    loss = reconstruction + KL(discourse) + Σ KL(word) + α · bag of words + β · auxiliary   (Eq. 16)

The reconstruction comes from `ModelOutput.words`, and the KLs from `ModelOutput.latents`.
"""

from functools import partial

from torch import Tensor

from kibitz.core import LossTerm, WordScores
from kibitz.core.word_loss import word_nll


def latent_terms(
    bag_of_words: WordScores | None, auxiliary: WordScores | None, pad: int
) -> dict[str, LossTerm]:
    """Return the losses of predicting words from z_d alone (Eq. 14) and z_t alone (Eq. 15)."""
    terms = {}
    if bag_of_words is not None:
        terms["bag_of_words"] = LossTerm(partial(_bag_nll, bag_of_words, pad), "bow_weight")
    if auxiliary is not None:
        terms["auxiliary"] = LossTerm(partial(word_nll, auxiliary), "aux_weight")
    return terms


def _bag_nll(bag: WordScores, pad: int) -> Tensor:
    log_probs = bag.logits().float().log_softmax(-1).gather(1, bag.targets)
    return -log_probs.masked_fill(bag.targets == pad, 0).sum()
