"""This module holds the settings that several models share, so that they compare fairly.

The first four classes are keyword-only, so they do not shift a model's positional arguments.
"""

from dataclasses import dataclass

from fairseq.dataclass import ChoiceEnum, FairseqDataclass

from kibitz.errors import KibitzError
from kibitz.options import check_ranges, option

WordVectorsKind = ChoiceEnum(["fitted", "random"])
OutputLayerKind = ChoiceEnum(["tied", "separate"])
ResidualKind = ChoiceEnum(["on", "off"])
FirstWeightsKind = ChoiceEnum(["identity", "random"])


@dataclass(kw_only=True)
class WordVectorsConfig(FairseqDataclass):
    """This setting chooses how the word embeddings are initialized."""

    word_vectors: WordVectorsKind = option(  # type: ignore[valid-type]
        "fitted", "embeddings start from counts of the training split's words, or at random"
    )


@dataclass(kw_only=True)
class FirstWeightsConfig(WordVectorsConfig):
    """This adds how the other weights are initialized; see layers/first_weights.py."""

    first_weights: FirstWeightsKind = option(  # type: ignore[valid-type]
        "identity", "layers from the context to the output start near the identity, or at random"
    )

    @property
    def starts_near_identity(self) -> bool:
        return str(self.first_weights) == "identity"


@dataclass(kw_only=True)
class SampledSoftmaxConfig(FairseqDataclass):
    """This setting makes the output layer cheaper in training; see `WordScores.sampled`."""

    sampled_words: int = option(
        0, "training scores the batch's words, so many common and so many random ones; 0: all", 0
    )


@dataclass(kw_only=True)
class ShortcutConfig(FirstWeightsConfig, SampledSoftmaxConfig):
    """This adds two shortcuts that help the context's words to reach the output."""

    output_layer: OutputLayerKind = option(  # type: ignore[valid-type]
        "tied", "whether the output layer's weights are the embeddings"
    )
    lstm_residual: ResidualKind = option(  # type: ignore[valid-type]
        "on", "a residual connection around the context's LSTM"
    )

    @property
    def tied(self) -> bool:
        return str(self.output_layer) == "tied"

    @property
    def residual(self) -> bool:
        return str(self.lstm_residual) == "on"


@dataclass(frozen=True)
class BlockSize:
    """A BlockSize holds the sizes and the dropout of one Transformer block."""

    width: int
    inner_width: int
    heads: int
    dropout: float


@dataclass
class WidthConfig(FairseqDataclass):
    """Every model for video has these settings."""

    embed_dim: int = option(512, "width of embeddings and hidden states", 2)
    dropout: float = option(0.1, "dropout probability", 0, 1)
    frame_dropout: float = option(0.0, "share of training examples that lose their frames", 0, 1)

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.embed_dim % 2:
            raise KibitzError("--embed-dim must be even")


@dataclass
class BaselineConfig(WidthConfig, ShortcutConfig):
    """Every baseline that extends `Baseline` has these settings."""


@dataclass
class RecurrentConfig(BaselineConfig):
    """These are the settings of a baseline with an LSTM decoder."""

    decoder_layers: int = option(2, "layers of the comment decoder", 1)


@dataclass
class BlocksConfig(WidthConfig):
    """These are the settings of a model that is made of Transformer blocks."""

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
    """These are the settings of a model with a Transformer decoder."""

    decoder_layers: int = option(6, "layers of the comment decoder", 1)


@dataclass
class DecoderConfig(TransformerConfig, BaselineConfig):
    """These are the settings of a baseline with a Transformer decoder."""


@dataclass
class EncoderDecoderConfig(DecoderConfig):
    """These are the settings of a baseline with Transformer encoders and decoder."""

    encoder_layers: int = option(6, "layers of each encoder", 1)
