"""This module holds the settings of SARN, and of its baselines `vrnn` and `cvrnn`."""

from dataclasses import dataclass

from fairseq.dataclass import ChoiceEnum

from kibitz.core.config import ShortcutConfig
from kibitz.options import check_ranges, option

Levels = ChoiceEnum(["both", "discourse", "word"])
AttentionKind = ChoiceEnum(["dot", "additive"])


@dataclass
class SARNConfig(ShortcutConfig):
    """These are SARN's settings. The defaults are the paper's, where it names one."""

    embed_dim: int = option(100, "size of word embeddings", 1)
    hidden_dim: int = option(500, "size of each LSTM's state", 1)
    attention_dim: int = option(200, "size of the attention's queries and keys", 1)
    latent_dim: int = option(500, "size of the latent vectors of both levels", 1)
    mlp_dim: int = option(500, "hidden size of the Gaussians' networks and the output layer", 1)
    auxiliary_dim: int = option(500, "hidden size of the bag-of-words and auxiliary networks", 1)
    latent_levels: Levels = option("both", "the levels that are stochastic")  # type: ignore[valid-type]
    attention: AttentionKind = option(  # type: ignore[valid-type]
        "dot", "the paper's inner product, or the additive form of the authors' code"
    )
    init_std: float = option(0.01, "draw weights with this deviation; 0 keeps torch's own way", 0)
    dropout: float = option(0.0, "dropout on embeddings and before the output layer", 0, 1)

    def __post_init__(self) -> None:
        check_ranges(self)
