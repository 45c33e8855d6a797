"""These initializations let a context's words reach the output before any training.

They implement `--first-weights open`. With random weights, a path of several layers passes so
little signal that the decoder learns to do without it, and then the path gets no gradient.
"""

import torch
from torch import Tensor, nn

from kibitz.layers.transformer import Attention, FeedForward

_BRANCH_SCALE = 0.05  # not 0, which would leave the weights before it with no gradient


@torch.no_grad()
def init_identity(weight: Tensor, gain: float = 1.0) -> None:
    """Set a weight matrix, or a block of one, to `gain` times the identity."""
    nn.init.eye_(weight).mul_(gain)


@torch.no_grad()
def shrink_residual_branches(module: nn.Module) -> None:
    """Scale down each Transformer block in `module`, so that its residual path dominates."""
    for block in module.modules():
        if isinstance(block, Attention | FeedForward):
            *_, last = (layer for layer in block.modules() if isinstance(layer, nn.Linear))
            last.weight.mul_(_BRANCH_SCALE)
            last.bias.zero_()
