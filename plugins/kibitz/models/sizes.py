"""What So-TVAE and its baselines share, so that they compare: their sizes, and how they train."""

from dataclasses import dataclass
from typing import Any

from fairseq.dataclass import FairseqDataclass

from kibitz.errors import KibitzError
from kibitz.layers.transformer import BlockSize
from kibitz.models.architecture import register_architecture
from kibitz.models.choices import ReadingConfig
from kibitz.options import check_ranges, option


@dataclass
class WidthConfig(FairseqDataclass):
    embed_dim: int = option(512, "width of embeddings and hidden states", 2)
    dropout: float = option(0.1, "dropout probability", 0, 1)
    frame_dropout: float = option(0.0, "share of training examples that lose their frames", 0, 1)

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.embed_dim % 2:
            raise KibitzError("--embed-dim must be even")


@dataclass
class BaselineConfig(WidthConfig, ReadingConfig):
    pass


@dataclass
class RecurrentConfig(BaselineConfig):
    decoder_layers: int = option(2, "layers of the comment decoder", 1)


@dataclass
class BlocksConfig(WidthConfig):
    ffn_dim: int = option(2048, "inner width of the feed-forward blocks", 1)
    attention_heads: int = option(8, "heads in each attention block", 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.embed_dim % self.attention_heads:
            raise KibitzError("--embed-dim must be a multiple of --attention-heads")

    def block_size(self) -> BlockSize:
        return BlockSize(self.embed_dim, self.ffn_dim, self.attention_heads, self.dropout)


@dataclass
class TransformerConfig(BlocksConfig):
    decoder_layers: int = option(6, "layers of the comment decoder", 1)


@dataclass
class DecoderConfig(TransformerConfig, BaselineConfig):
    pass


@dataclass
class EncoderDecoderConfig(DecoderConfig):
    encoder_layers: int = option(6, "layers of each encoder", 1)


_LIGHT = {"dropout": 0.0, "frame_dropout": 0.1, "encoder_layers": 1}
_QUICK = {"lr_scheduler": "inverse_sqrt", "adam_betas": "(0.9, 0.98)", "clip_norm": 25.0}

# Both are by the suffix of the architecture's name.
_SIZES: dict[str, dict[str, Any]] = {
    "": {},
    "_small": _LIGHT
    | {"embed_dim": 128, "ffn_dim": 384, "attention_heads": 4, "decoder_layers": 2},
    "_tiny": _LIGHT | {"embed_dim": 48, "ffn_dim": 96, "attention_heads": 2, "decoder_layers": 1},
}
_RECIPES: dict[str, dict[str, Any]] = {
    "": {
        "batch_size": 128,
        "lr": [1e-4],
        "lr_scheduler": "step_decay",
        "max_epoch": 20,
        "save_interval_updates": 100,
        "log_interval": 10,
    },
    "_small": _QUICK
    | {
        "batch_size": 64,
        "lr": [2e-3],
        "lr_scheduler": "linear_decay",
        "context_dropout": 0.1,  # so that it ranks by pmi
        "max_update": 3000,
        "stop_time_hours": 0.49,  # so that a slow machine, too, ends within half an hour
        "save_interval_updates": 1000,
    },
    "_tiny": _QUICK
    | {
        "batch_size": 32,
        "lr": [8e-3],
        "warmup_updates": 100,
        "max_update": 800,
        "precision": "fp32",
    },
}


def register_sizes(model: str, recipe: dict[str, Any] | None = None, **own: dict[str, Any]) -> None:
    """Offer `model`, `model_small` and `model_tiny`. `own` adds to the `small` and `tiny` sizes."""
    for suffix, sizes in _SIZES.items():
        register_architecture(
            model,
            model + suffix,
            sizes=sizes | own.get(suffix.removeprefix("_"), {}),
            recipe=_RECIPES[suffix] | (recipe or {}),
        )
