"""A projection onto the vocabulary that starts from a good guess."""

import torch
from torch import nn

from kibitz.text.vocabulary import SPECIALS


def zipf_output(width: int, vocabulary: int) -> nn.Linear:
    """Dictionaries list the commonest words first, so the bias starts at Zipf's law.

    From a flat start, a tanh before this layer saturates to stand in for that bias, and then
    passes no gradient for hundreds of updates.
    """
    layer = nn.Linear(width, vocabulary)
    layer.bias.data = -torch.arange(vocabulary).clamp(min=len(SPECIALS)).log()
    return layer
