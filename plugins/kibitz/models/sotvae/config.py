"""This module holds So-TVAE's settings, with a flag for each of the paper's ablations."""

from dataclasses import dataclass

from fairseq.dataclass import ChoiceEnum

from kibitz.core.config import ShortcutConfig, TransformerConfig
from kibitz.options import option

# These are β and γ. The floor is not the paper's: without it the latent goes unused.
LOSS_WEIGHTS = {"kl_weight": 2.0, "sentiment_weight": 0.3, "kl_floor": 8.0}

DiversityKind = ChoiceEnum(["full", "gaussian", "sentiment", "off"])
CoAttentionKind = ChoiceEnum(["full", "coa1", "coa2", "off"])
BatchAttentionKind = ChoiceEnum(
    ["full", "batchformer", "batchformer_coattention", "batchformer_parallel", "off"]
)


@dataclass
class SentimentLatentConfig(TransformerConfig):
    """So-TVAE shares these settings of its latent and its predictor with `sotvae_plus`."""

    predictor_dim: int = option(1024, "width of the sentiment predictor", 2)
    latent_dim: int = option(64, "size of the latent vector", 1)
    prior_std: float = option(0.2, "standard deviation of each prior component", 0.01)
    mask_ratio: float = option(0.3, "share of the latent drawn from the prior in training", 0, 1)


@dataclass
class SoTVAEConfig(SentimentLatentConfig, ShortcutConfig):
    """These are So-TVAE's settings. The defaults are the paper's, where it names one."""

    coattention_layers: int = option(3, "layers of co-attention, and of batch attention", 1)
    diversity: DiversityKind = option(  # type: ignore[valid-type]
        "full", "the ablations keep the latent alone (SMD), the sentiment alone (SEND), or neither"
    )
    coattention: CoAttentionKind = option(  # type: ignore[valid-type]
        "full", "coa1 lets the frames lead, coa2 goes both ways, and off only pools"
    )
    batch_attention: BatchAttentionKind = option(  # type: ignore[valid-type]
        "full", "a second training pass, on features that attended across the batch"
    )
    batch_attention_share: float = option(1.0, "share of a batch that takes that pass", 0.01, 1)
