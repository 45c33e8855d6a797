"""This is So-TVAE's network. Equation numbers are the paper's."""

import numpy as np
import torch
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.core import Batch, CommentModel, Dimensions, Draw, ModelOutput, WordScores
from kibitz.core.model import Choice, WordLayers
from kibitz.core.rows import Packing, to_device
from kibitz.layers.ages import SpeechMarks
from kibitz.layers.decoder import Decoder, DecoderState
from kibitz.layers.embedding import FrameEmbedding, WordEmbedding, decoder_input, output_layer
from kibitz.layers.first_weights import shrink_residual_branches
from kibitz.layers.memory import Memory
from kibitz.layers.recurrent import ForwardLSTM
from kibitz.layers.terms import sentiment_terms
from kibitz.models.sotvae.batch_attention import BatchAttention
from kibitz.models.sotvae.config import SoTVAEConfig
from kibitz.models.sotvae.diversity import (
    Diversity,
    GaussianDiversity,
    Guidance,
    MixtureDiversity,
    SentimentDiversity,
    SentimentPredictor,
)
from kibitz.models.sotvae.encoder import BothWays, CoAttention, FramesFirst, Pooled, Streams

_ROWS_AT_ONCE = 16


@register_model("sotvae", dataclass=SoTVAEConfig)
class SoTVAE(CommentModel):
    """So-TVAE writes a comment from a moment's frames and text, a sentiment and a latent."""

    config_class = SoTVAEConfig
    takes_speech = True
    choice = Choice(oversample=32, context_weight=1.2)

    def __init__(self, config: SoTVAEConfig, dimensions: Dimensions) -> None:
        super().__init__()
        width, self.sampled_words = config.embed_dim, config.sampled_words
        self.embedding = WordEmbedding(dimensions, width, config.dropout)
        self.speech_marks = SpeechMarks(width) if dimensions.speech else None  # not in the paper
        self.context_reader = ForwardLSTM(width, config.residual)
        self.frame_embedding = FrameEmbedding(dimensions, width, config.frame_dropout)
        self.coattention = _build_coattention(config, self.frame_embedding.slots)
        self.batch_attention = _build_batch_attention(config, self.frame_embedding.slots)
        self.diversity = _build_diversity(config, dimensions)
        self.takes_sentiment = self.diversity.takes_sentiment
        self.has_latents = self.diversity.has_latents
        if self.takes_sentiment:
            self.predictor = SentimentPredictor(width, config.predictor_dim, dimensions.sentiments)
        vectors = 2 + self.diversity.vectors
        self.decoder = Decoder(config.block_size(), config.decoder_layers, vectors)
        self.decoder_input = decoder_input(width, config.tied)
        self.output = output_layer(self.embedding.table, config.tied)
        if config.starts_near_identity:
            for stack in filter(None, (self.coattention, self.batch_attention)):
                shrink_residual_branches(stack)
            self.decoder.init_to_pass_vector(1)  # vector 1 is the text

    def word_layers(self) -> WordLayers:
        return WordLayers(self.embedding.table, self.output)

    def forward(self, batch: Batch) -> ModelOutput:
        assert batch.comment is not None and batch.previous is not None
        inputs, contexts = batch.distinct(), batch.context_rows()
        text = self.context_reader(self._words(inputs))
        streams = Streams(text, self.frame_embedding(inputs))  # Eq. 1
        pooled = self.coattention(streams)  # Eq. 2
        moments = [pooled.select(contexts)]
        if self.training and self.batch_attention is not None:
            attended = self.batch_attention(streams, pooled, inputs.groups)  # Eq. 11
            moments.append(attended.select(contexts[contexts < len(attended.text)]))
        comment = self.embedding.sequence(batch.comment)
        guidance = self.diversity(comment, batch.sentiment)  # Eq. 3 to 10

        # Eq. 14. The shared decoder takes both paths as one batch.
        rows = np.concatenate([np.arange(len(moment.text)) for moment in moments])
        packing, on_device = batch.packing(rows), to_device(rows, batch.context.device)
        previous = packing.pack(batch.previous[on_device])
        features, _ = self._decode(previous, packing, self._start(moments, guidance))
        words = WordScores.of(self.output, features, packing.pack(batch.comment[on_device]))
        predicted = self.predict_sentiment(moments[0]) if self.takes_sentiment else None
        return ModelOutput(
            words=self.in_training(words, batch),  # Eq. 15
            latents=guidance.latents,  # for Eq. 19
            passes=len(rows) / len(contexts),
            terms=sentiment_terms(batch, sentiment=predicted),  # Eq. 20
        )

    def encode(self, batch: Batch) -> Pooled:
        """On a CPU, encode a few rows at a time, without the padding that only others need."""
        words, frames = self._words(batch), self.frame_embedding(batch)
        groups = [(words, frames)]
        if batch.context.is_cpu:
            groups = list(zip(words.split(_ROWS_AT_ONCE), frames.split(_ROWS_AT_ONCE), strict=True))
        pooled = [self.coattention(Streams(self.context_reader(w), f)) for w, f in groups]
        return Pooled(torch.cat([p.text for p in pooled]), torch.cat([p.frames for p in pooled]))

    def predict_sentiment(self, encoded: Pooled) -> Tensor:
        """Return the logits of the sentiment that the moment invites (Eq. 12 and 13)."""
        return self.predictor(encoded)

    def draw(self, encoded: Pooled, draw: Draw) -> DecoderState:
        return self._start([encoded], self.diversity.draw(draw))

    def step(self, state: DecoderState, tokens: Tensor) -> tuple[Tensor, DecoderState]:
        features, state = self._decode(tokens, Packing.of_step(tokens), state)
        return self.output(features), state

    def _words(self, batch: Batch) -> Memory:
        words = self.embedding.sequence(batch.context, positioned=False)
        return self.speech_marks(words, batch) if self.speech_marks else words

    def _start(self, moments: list[Pooled], guidance: Guidance) -> DecoderState:
        vectors = [
            torch.cat([moment.frames for moment in moments]),
            torch.cat([moment.text for moment in moments]),
            *(torch.cat([v[: len(moment.text)] for moment in moments]) for v in guidance.vectors),
        ]
        return self.decoder.condition(self.decoder.start(), vectors)

    def _decode(
        self, tokens: Tensor, packing: Packing, state: DecoderState
    ) -> tuple[Tensor, DecoderState]:
        words = self.embedding(tokens, packing.positions + state.length)
        return self.decoder(self.decoder_input(words), packing, state)


def _build_coattention(config: SoTVAEConfig, frames: int) -> nn.Module:
    kind = str(config.coattention)
    module = {"coa1": FramesFirst, "coa2": BothWays}.get(kind, CoAttention)
    return module(config.block_size(), 0 if kind == "off" else config.coattention_layers, frames)


def _build_batch_attention(config: SoTVAEConfig, frames: int) -> BatchAttention | None:
    kind = str(config.batch_attention)
    if kind == "off":
        return None
    return BatchAttention(
        config.block_size(),
        config.coattention_layers,
        frames,
        parallel=kind in ("full", "batchformer_parallel"),
        crossed=kind in ("full", "batchformer_coattention"),
        share=config.batch_attention_share,
    )


def _build_diversity(config: SoTVAEConfig, dimensions: Dimensions) -> Diversity:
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
