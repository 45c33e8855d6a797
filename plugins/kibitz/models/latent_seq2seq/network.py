"""So-TVAE's diversity encoder, added to the states of a stock encoder.

Attention weights sum to 1, so whatever the stock decoder attends to, it reads the addition whole.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field, replace
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.dataclass.utils import gen_parser_from_dataclass
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.errors import KibitzError
from kibitz.layers.diversity import DiversityEncoder, Guidance
from kibitz.layers.draw import Draw
from kibitz.layers.embedding import WordEmbedding
from kibitz.layers.records import Batch, Dimensions, ModelOutput, WordScores
from kibitz.layers.rows import Rows
from kibitz.layers.transformer import BlockSize
from kibitz.models.latent_model import LatentModel, dimensions_of
from kibitz.models.latent_seq2seq.bases import Base, find_base
from kibitz.options import checked, option
from kibitz.text.vocabulary import PAD

PriorKind = ChoiceEnum(["gaussian", "mixture"])
_POSTERIOR = BlockSize(width=128, inner_width=256, heads=4, dropout=0.0)
_PRIOR_STD = 0.2


@dataclass
class LatentSeq2SeqConfig(FairseqDataclass):
    base_arch: str = option("transformer", "the stock architecture, whose own flags also apply")
    latent_prior: PriorKind = option(  # type: ignore[valid-type]
        "gaussian", "one Gaussian, or a mixture with a component for each sentiment"
    )
    latent_dim: int = option(32, "size of the latent vector", 1)
    mask_ratio: float = option(0.0, "share of the latent drawn from the prior in training", 0, 1)


@dataclass(frozen=True)
class StockState(Rows):
    """fairseq's own state, which only its own model knows how to reorder."""

    model: Any
    encoder_out: Any
    summary: Tensor  # [rows, width], the mean of the encoder's states
    tokens: Tensor  # [rows, read so far]
    cache: dict[str, Any] = field(default_factory=dict)

    def select(self, rows: Tensor) -> "StockState":
        cache = {name: dict(buffers) for name, buffers in self.cache.items()}
        self.model.decoder.reorder_incremental_state_scripting(cache, rows)
        encoder_out = self.model.encoder.reorder_encoder_out(self.encoder_out, rows)
        return StockState(self.model, encoder_out, self.summary[rows], self.tokens[rows], cache)


@register_model("latent_seq2seq")
class LatentSeq2Seq(LatentModel):
    def __init__(
        self, config: LatentSeq2SeqConfig, dimensions: Dimensions, stock: Any, base: Base
    ) -> None:
        super().__init__()
        self.stock, self._base = stock, base
        self.takes_sentiment = config.latent_prior == "mixture"
        components = dimensions.required_sentiments() if self.takes_sentiment else 1
        self.embedding = WordEmbedding(dimensions.vocabulary, _POSTERIOR.width, dropout=0.0)
        self.diversity = DiversityEncoder(
            _POSTERIOR, components, config.latent_dim, _PRIOR_STD, config.mask_ratio
        )
        self.shift = nn.Linear(2 * _POSTERIOR.width, base.width(stock))
        if self.takes_sentiment:
            self.predictor = nn.Linear(base.width(stock), components)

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
        encoded, real = self.encode(batch), batch.comment != PAD
        comment = self.embedding(batch.comment, torch.arange(real.shape[1], device=real.device))
        guidance, latent = self.diversity(comment, real, self._component(batch.sentiment, encoded))
        features, _ = self.stock.decoder.extract_features(
            batch.previous, self._guided(encoded, guidance).encoder_out
        )
        output_layer = self._base.output_layer(self.stock)
        return ModelOutput(
            words=WordScores.of(output_layer, features[real], batch.comment[real]),
            latents={"kl": latent},
            sentiment_logits=self.predict_sentiment(encoded) if self.takes_sentiment else None,
        )

    def encode(self, batch: Batch) -> StockState:
        real = batch.context != PAD
        encoder_out = self.stock.encoder(batch.context, real.sum(1))
        states = self._base.states(encoder_out)
        shares = F.normalize(real.T.to(states.dtype), p=1, dim=0).unsqueeze(-1)
        return StockState(self.stock, encoder_out, (states * shares).sum(0), batch.context[:, :0])

    def predict_sentiment(self, encoded: StockState) -> Tensor:
        return self.predictor(encoded.summary)

    def draw(self, encoded: StockState, draw: Draw) -> StockState:
        draw = replace(draw, sentiment=self._component(draw.sentiment, encoded))
        return self._guided(encoded, self.diversity.draw(draw))

    def step(self, state: StockState, tokens: Tensor) -> tuple[Tensor, StockState]:
        state = replace(state, tokens=torch.cat([state.tokens, tokens.unsqueeze(1)], 1))
        logits, _ = self.stock.decoder(state.tokens, state.encoder_out, state.cache)
        return logits[:, -1], state

    def _component(self, sentiment: Tensor | None, encoded: StockState) -> Tensor | None:
        """A single Gaussian is the mixture with one component."""
        return sentiment if self.takes_sentiment else encoded.tokens.new_zeros(len(encoded.tokens))

    def _guided(self, encoded: StockState, guidance: Guidance) -> StockState:
        shift = self.shift(torch.cat([guidance.sentiment, guidance.latent], -1))
        return replace(
            encoded, encoder_out=self._base.shifted(encoded.encoder_out, shift), cache={}
        )
