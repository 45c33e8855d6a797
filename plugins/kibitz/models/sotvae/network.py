"""The network. Equation numbers are the paper's."""

import torch
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.layers.coattention import BatchAttention, CoAttention, Pooled, Streams
from kibitz.layers.decoder import DecoderState, VectorDecoder
from kibitz.layers.diversity import DiversityEncoder, Guidance
from kibitz.layers.draw import Draw
from kibitz.layers.embedding import WordEmbedding
from kibitz.layers.frames import FrameEmbedding
from kibitz.layers.packing import Packing
from kibitz.layers.records import Batch, Dimensions, ModelOutput, WordScores
from kibitz.models.latent_model import LatentModel
from kibitz.models.sotvae.config import SoTVAEConfig
from kibitz.text.vocabulary import PAD


@register_model("sotvae", dataclass=SoTVAEConfig)
class SoTVAE(LatentModel):
    config_class = SoTVAEConfig
    takes_sentiment = True

    def __init__(self, config: SoTVAEConfig, dimensions: Dimensions) -> None:
        super().__init__()
        width, size = config.embed_dim, config.block_size()
        self.embedding = WordEmbedding(dimensions.vocabulary, width, config.dropout)
        self.context_lstm = nn.LSTM(width, width, batch_first=True)
        self.frame_embedding = FrameEmbedding(dimensions, width, config.frame_dropout)
        stack = (size, config.coattention_layers, self.frame_embedding.slots)
        self.coattention = CoAttention(*stack)
        self.batch_attention = BatchAttention(*stack) if config.batch_attention == "full" else None
        self.diversity = DiversityEncoder(
            size,
            dimensions.required_sentiments(),
            config.latent_dim,
            config.prior_std,
            config.mask_ratio,
        )
        self.predictor = nn.Sequential(
            nn.Linear(2 * width, config.predictor_dim, bias=False),
            nn.LayerNorm(config.predictor_dim),
            nn.Linear(config.predictor_dim, dimensions.sentiments),
        )
        self.decoder = VectorDecoder(size, config.decoder_layers, memories=4)
        # Not tied to the embedding: tied, a shallow decoder keeps repeating its last word.
        self.output = nn.Linear(width, dimensions.vocabulary)

    def forward(self, batch: Batch) -> ModelOutput:
        assert batch.comment is not None and batch.previous is not None
        streams = self._streams(batch)  # Eq. 1
        moments = [self.coattention(streams)]  # Eq. 2
        if self.training and self.batch_attention is not None:
            moments.append(self.batch_attention(streams, batch.groups))  # Eq. 11

        real = batch.comment != PAD
        comment = self.embedding(batch.comment, torch.arange(real.shape[1], device=real.device))
        guidance, latent = self.diversity(comment, real, batch.sentiment)  # Eq. 3 to 10

        # Eq. 14 and 15. The shared decoder takes both paths as one batch.
        passes = len(moments)
        packing = Packing(real.repeat(passes, 1))
        previous = batch.previous.repeat(passes, 1)
        features, _ = self._decode(previous, packing, self._start(moments, guidance))
        targets = packing.pack(batch.comment.repeat(passes, 1))
        return ModelOutput(
            words=WordScores.of(self.output, features, targets),
            latents={"kl": latent},
            passes=passes,
            sentiment_logits=self.predict_sentiment(moments[0]),
        )

    def encode(self, batch: Batch) -> Pooled:
        return self.coattention(self._streams(batch))

    def predict_sentiment(self, encoded: Pooled) -> Tensor:
        """Eq. 12 and 13."""
        return self.predictor(torch.cat([encoded.frames, encoded.text], -1))

    def draw(self, encoded: Pooled, draw: Draw) -> DecoderState:
        return self._start([encoded], self.diversity.draw(draw))

    def step(self, state: DecoderState, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        tokens = tokens.unsqueeze(1)
        features, state = self._decode(tokens, Packing(torch.ones_like(tokens)), state)
        return self.output(features), state

    def _streams(self, batch: Batch) -> Streams:
        # The LSTM reads left to right, so padding on the right cannot reach a real token.
        text, _ = self.context_lstm(self.embedding(batch.context))
        return Streams(text, batch.context != PAD, self.frame_embedding(batch))

    def _start(self, moments: list[Pooled], guidance: Guidance) -> DecoderState:
        return self.decoder.start(
            torch.cat([moment.frames for moment in moments]),
            torch.cat([moment.text for moment in moments]),
            guidance.sentiment.repeat(len(moments), 1),
            guidance.latent.repeat(len(moments), 1),
        )

    def _decode(
        self, tokens: Tensor, packing: Packing, state: DecoderState
    ) -> tuple[Tensor, DecoderState]:
        words = self.embedding(packing.pack(tokens), packing.positions + state.length)
        return self.decoder(words, packing, state)
