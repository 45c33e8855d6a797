"""SARN: a structured latent variable recurrent network with stochastic attention, for replies.

The paper's baselines `vrnn` and `cvrnn` are this network with one of its two latent levels.
"""

from kibitz.models.sarn import architectures  # noqa: F401
from kibitz.models.sarn.config import SARNConfig
from kibitz.models.sarn.network import SARN

__all__ = ["SARN", "SARNConfig"]
