"""The network. Equation numbers are the paper's."""

import torch
from fairseq.models import register_model
from torch import Tensor

from kibitz.layers.coattention import Pooled, Streams
from kibitz.layers.decoder import Decoder, DecoderState
from kibitz.layers.diversity import Guidance
from kibitz.layers.draw import Draw
from kibitz.layers.embedding import WordEmbedding
from kibitz.layers.first_weights import quieten
from kibitz.layers.frames import FrameEmbedding
from kibitz.layers.output import decoder_input, output_layer
from kibitz.layers.packing import Packing
from kibitz.layers.predictor import SentimentPredictor
from kibitz.layers.records import Batch, Dimensions, ModelOutput, WordScores
from kibitz.layers.recurrent import Reader
from kibitz.models.comment_model import CommentModel, WordLayers
from kibitz.models.sotvae import parts
from kibitz.models.sotvae.config import SoTVAEConfig


@register_model("sotvae", dataclass=SoTVAEConfig)
class SoTVAE(CommentModel):
    config_class = SoTVAEConfig

    def __init__(self, config: SoTVAEConfig, dimensions: Dimensions) -> None:
        super().__init__()
        width = config.embed_dim
        self.embedding = WordEmbedding(dimensions.vocabulary, width, config.dropout)
        self.context_reader = Reader(width, config.residual)
        self.frame_embedding = FrameEmbedding(dimensions, width, config.frame_dropout)
        self.coattention = parts.coattention(config, self.frame_embedding.slots)
        self.batch_attention = parts.batch_attention(config, self.frame_embedding.slots)
        self.diversity = parts.diversity(config, dimensions)
        self.takes_sentiment = self.diversity.takes_sentiment
        self.has_latents = self.diversity.has_latents
        if self.takes_sentiment:
            self.predictor = SentimentPredictor(width, config.predictor_dim, dimensions.sentiments)
        vectors = 2 + self.diversity.vectors
        self.decoder = Decoder(config.block_size(), config.decoder_layers, vectors)
        self.decoder_input = decoder_input(width, config.tied)
        self.output = output_layer(self.embedding.table, config.tied)
        if config.starts_open:
            for stack in filter(None, (self.coattention, self.batch_attention)):
                quieten(stack)
            self.decoder.open_to_vector(1)  # the text's

    def word_layers(self) -> WordLayers:
        return WordLayers(self.embedding.table, self.output)

    def forward(self, batch: Batch) -> ModelOutput:
        assert batch.comment is not None and batch.previous is not None
        streams = self._streams(batch)  # Eq. 1
        moments = [self.coattention(streams)]  # Eq. 2
        if self.training and self.batch_attention is not None:
            moments.append(self.batch_attention(streams, moments[0], batch.groups))  # Eq. 11
        comment = self.embedding.sequence(batch.comment)
        guidance = self.diversity(comment, batch.sentiment)  # Eq. 3 to 10

        # Eq. 14 and 15. The shared decoder takes both paths as one batch.
        passes = len(moments)
        packing = batch.packing(passes)
        previous = packing.pack(batch.previous.repeat(passes, 1))
        features, _ = self._decode(previous, packing, self._start(moments, guidance))
        targets = packing.pack(batch.comment.repeat(passes, 1))
        return ModelOutput(
            words=WordScores.of(self.output, features, targets),
            latents=guidance.latents,
            passes=passes,
            sentiment_logits=self.predict_sentiment(moments[0]) if self.takes_sentiment else None,
        )

    def encode(self, batch: Batch) -> Pooled:
        return self.coattention(self._streams(batch))

    def predict_sentiment(self, encoded: Pooled) -> Tensor:
        """Eq. 12 and 13."""
        return self.predictor(encoded)

    def draw(self, encoded: Pooled, draw: Draw) -> DecoderState:
        return self._start([encoded], self.diversity.draw(draw))

    def step(self, state: DecoderState, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        features, state = self._decode(tokens, Packing.of_step(tokens), state)
        return self.output(features), state

    def _streams(self, batch: Batch) -> Streams:
        words = self.embedding.sequence(batch.context, positioned=False)
        return Streams(self.context_reader(words), self.frame_embedding(batch))

    def _start(self, moments: list[Pooled], guidance: Guidance) -> DecoderState:
        vectors = [
            torch.cat([moment.frames for moment in moments]),
            torch.cat([moment.text for moment in moments]),
            *(vector.repeat(len(moments), 1) for vector in guidance.vectors),
        ]
        return self.decoder.condition(self.decoder.start(), vectors)

    def _decode(
        self, tokens: Tensor, packing: Packing, state: DecoderState
    ) -> tuple[Tensor, DecoderState]:
        words = self.embedding(tokens, packing.positions + state.length)
        return self.decoder(self.decoder_input(words), packing, state)
