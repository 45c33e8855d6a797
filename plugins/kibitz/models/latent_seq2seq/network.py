"""This network adds the output of So-TVAE's diversity encoder to a fairseq encoder's states.

Attention weights sum to 1, so the decoder receives the whole addition, wherever it attends.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, replace
from typing import Any

import torch
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.dataclass.utils import gen_parser_from_dataclass
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.core import Batch, Dimensions, Draw, ModelOutput, WordScores
from kibitz.core.config import BlockSize
from kibitz.core.model import dimensions_of
from kibitz.core.stock import StockModel, StockState
from kibitz.errors import KibitzError
from kibitz.layers.embedding import WordEmbedding
from kibitz.layers.memory import Memory
from kibitz.layers.terms import sentiment_terms
from kibitz.models.latent_seq2seq.bases import Base, find_base
from kibitz.models.sotvae.diversity import GaussianDiversity, Guidance, MixtureDiversity
from kibitz.options import checked, option

PriorKind = ChoiceEnum(["gaussian", "mixture"])
_POSTERIOR = BlockSize(width=128, inner_width=256, heads=4, dropout=0.0)


@dataclass
class LatentSeq2SeqConfig(FairseqDataclass):
    """These settings choose the fairseq model to wrap, and the latent to give it."""

    base_arch: str = option("transformer", "the stock architecture, whose own flags also apply")
    latent_prior: PriorKind = option(  # type: ignore[valid-type]
        "gaussian", "one Gaussian, or a mixture with a component for each sentiment"
    )
    latent_dim: int = option(32, "size of the latent vector", 1)
    mask_ratio: float = option(0.0, "share of the latent drawn from the prior in training", 0, 1)


@register_model("latent_seq2seq")
class LatentSeq2Seq(StockModel):
    """This model is a conditional VAE around an unchanged fairseq encoder-decoder."""

    has_latents = True

    def __init__(
        self, config: LatentSeq2SeqConfig, dimensions: Dimensions, stock: Any, base: Base
    ) -> None:
        super().__init__(stock)
        self._base, latent_dim, mask_ratio = base, config.latent_dim, config.mask_ratio
        self.takes_sentiment = config.latent_prior == "mixture"
        self.embedding = WordEmbedding(dimensions, _POSTERIOR.width, dropout=0.0)
        if self.takes_sentiment:
            classes = dimensions.required_sentiments()
            self.diversity = MixtureDiversity(_POSTERIOR, classes, latent_dim, 0.2, mask_ratio)
            self.predictor = nn.Linear(base.width(stock), classes)
        else:
            self.diversity = GaussianDiversity(_POSTERIOR, latent_dim, mask_ratio)
        self.shift = nn.Linear(self.diversity.vectors * _POSTERIOR.width, base.width(stock))

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        base_arch = parser.get_default("base_arch") or LatentSeq2SeqConfig.base_arch
        gen_parser_from_dataclass(parser, LatentSeq2SeqConfig(), delete_default=True)
        find_base(base_arch)[0].add_args(parser)

    @classmethod
    def build_model(cls, args: Namespace, task: Any) -> "LatentSeq2Seq":
        config, dimensions = checked(LatentSeq2SeqConfig, vars(args)), dimensions_of(task)
        model_class, base = find_base(config.base_arch)
        stock = model_class.build_model(args, task)
        if stock.decoder.adaptive_softmax is not None:
            raise KibitzError("latent_seq2seq needs a plain output layer, not an adaptive softmax")
        return cls(config, dimensions, stock, base)

    def forward(self, batch: Batch) -> ModelOutput:
        assert batch.comment is not None
        encoded, packing = self.encode(batch), batch.packing()
        guidance = self.diversity(self.embedding.sequence(batch.comment), batch.sentiment)
        features, _ = self.stock.decoder.extract_features(
            batch.previous, self._guided(encoded, guidance).encoder_out
        )
        output_layer = self._base.output_layer(self.stock)
        predicted = self.predict_sentiment(encoded) if self.takes_sentiment else None
        return ModelOutput(
            words=WordScores.of(output_layer, packing.pack(features), packing.pack(batch.comment)),
            latents=guidance.latents,
            terms=sentiment_terms(batch, sentiment=predicted),
        )

    def predict_sentiment(self, encoded: StockState) -> Tensor:
        states = self._base.states(encoded.encoder_out).transpose(0, 1)
        return self.predictor(Memory(states, encoded.is_token).mean())

    def draw(self, encoded: StockState, draw: Draw) -> StockState:
        return self._guided(encoded, self.diversity.draw(draw))

    def _guided(self, encoded: StockState, guidance: Guidance) -> StockState:
        shift = self.shift(torch.cat(guidance.vectors, -1))
        shifted = self._base.shifted(encoded.encoder_out, shift)
        return replace(encoded, encoder_out=shifted, cache={})
