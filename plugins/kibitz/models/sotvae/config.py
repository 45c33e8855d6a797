from dataclasses import dataclass

from fairseq.dataclass import ChoiceEnum, FairseqDataclass

from kibitz.errors import KibitzError
from kibitz.layers.transformer import BlockSize
from kibitz.options import check_ranges, option

BatchAttentionKind = ChoiceEnum(["full", "off"])


@dataclass
class SoTVAEConfig(FairseqDataclass):
    """The defaults are the paper's."""

    embed_dim: int = option(512, "width of embeddings and hidden states", 2)
    ffn_dim: int = option(2048, "inner width of the feed-forward blocks", 1)
    attention_heads: int = option(8, "heads in each attention block", 1)
    decoder_layers: int = option(6, "layers of the comment decoder", 1)
    coattention_layers: int = option(3, "layers of co-attention, and of batch attention", 1)
    predictor_dim: int = option(1024, "width of the sentiment predictor", 2)
    latent_dim: int = option(64, "size of the latent vector", 1)
    prior_std: float = option(0.2, "standard deviation of each prior component", 0.01)
    mask_ratio: float = option(0.3, "share of the latent drawn from the prior in training", 0, 1)
    batch_attention: BatchAttentionKind = option(  # type: ignore[valid-type]
        "full", "a second training pass, on features that attended across the batch"
    )
    dropout: float = option(0.1, "dropout probability", 0, 1)
    frame_dropout: float = option(0.0, "share of training examples that lose their frames", 0, 1)

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.embed_dim % self.attention_heads or self.embed_dim % 2:
            raise KibitzError("--embed-dim must be even, and a multiple of --attention-heads")

    def block_size(self) -> BlockSize:
        return BlockSize(self.embed_dim, self.ffn_dim, self.attention_heads, self.dropout)
