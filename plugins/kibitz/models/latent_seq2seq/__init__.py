"""`latent_seq2seq` adds a sentence latent to fairseq's own Transformer or LSTM model."""

from argparse import Namespace

from fairseq.models import ARCH_CONFIG_REGISTRY, register_model_architecture

from kibitz.core.recipes import RECIPES, STOCK_RECIPE
from kibitz.models.latent_seq2seq.network import LatentSeq2Seq, LatentSeq2SeqConfig

__all__ = ["LatentSeq2Seq", "LatentSeq2SeqConfig"]

RECIPES["latent_seq2seq"] = STOCK_RECIPE | {"criterion": "elbo", "kl_floor": 8.0}


@register_model_architecture("latent_seq2seq", "latent_seq2seq")
def _sizes_of_the_base(args: Namespace) -> None:
    ARCH_CONFIG_REGISTRY[getattr(args, "base_arch", LatentSeq2SeqConfig.base_arch)](args)
