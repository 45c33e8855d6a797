"""First weights that let a context's words reach the output before any training.

From random weights, a path of several layers passes so little that a decoder learns to do without
it, and then no gradient opens it.
"""

import torch
from torch import Tensor, nn

from kibitz.layers.transformer import Attention, FeedForward

_QUIET = 0.05  # not 0, which would leave the weights before it with no gradient


@torch.no_grad()
def pass_through(weight: Tensor, gain: float = 1.0) -> None:
    """Make a linear map, or a block of one, repeat its input."""
    nn.init.eye_(weight).mul_(gain)


@torch.no_grad()
def quieten(module: nn.Module) -> None:
    """Make the Transformer blocks in `module` add almost nothing to what passes round them."""
    for block in module.modules():
        if isinstance(block, Attention | FeedForward):
            *_, last = (layer for layer in block.modules() if isinstance(layer, nn.Linear))
            last.weight.mul_(_QUIET)
            last.bias.zero_()
