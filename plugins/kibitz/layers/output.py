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


def output_layer(embedding: nn.Embedding, tied: bool) -> nn.Linear:
    """Tied, it favours each word as far as the features point along that word's embedding."""
    vocabulary, width = embedding.weight.shape
    if not tied:
        return nn.Linear(width, vocabulary)
    layer = zipf_output(width, vocabulary)
    layer.weight = embedding.weight
    return layer


def decoder_input(width: int, tied: bool) -> nn.Module:
    """Without this map, a shallow decoder with a tied output keeps repeating its last word."""
    return nn.Linear(width, width, bias=False) if tied else nn.Identity()
