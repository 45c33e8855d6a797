"""The module that each ablation flag picks."""

from torch import nn

from kibitz.layers.batch_attention import BatchAttention
from kibitz.layers.coattention import BothWays, CoAttention, FramesFirst
from kibitz.layers.diversity import (
    Diversity,
    GaussianDiversity,
    MixtureDiversity,
    SentimentDiversity,
)
from kibitz.layers.records import Dimensions
from kibitz.models.sotvae.config import SoTVAEConfig


def coattention(config: SoTVAEConfig, frames: int) -> nn.Module:
    kind = str(config.coattention)
    module = {"coa1": FramesFirst, "coa2": BothWays}.get(kind, CoAttention)
    return module(config.block_size(), 0 if kind == "off" else config.coattention_layers, frames)


def batch_attention(config: SoTVAEConfig, frames: int) -> BatchAttention | None:
    kind = str(config.batch_attention)
    if kind == "off":
        return None
    return BatchAttention(
        config.block_size(),
        config.coattention_layers,
        frames,
        parallel=kind in ("full", "batchformer_parallel"),
        crossed=kind in ("full", "batchformer_coattention"),
    )


def diversity(config: SoTVAEConfig, dimensions: Dimensions) -> Diversity:
    size, latent_dim, mask_ratio = config.block_size(), config.latent_dim, config.mask_ratio
    match str(config.diversity):
        case "off":
            return Diversity()
        case "gaussian":
            return GaussianDiversity(size, latent_dim, mask_ratio)
        case "sentiment":
            return SentimentDiversity(size.width, dimensions.required_sentiments())
    sentiments = dimensions.required_sentiments()
    return MixtureDiversity(size, sentiments, latent_dim, config.prior_std, mask_ratio)
