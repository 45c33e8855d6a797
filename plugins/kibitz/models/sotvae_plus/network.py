"""This is the network of `sotvae_plus`, with its settings."""

from dataclasses import dataclass, replace

import torch
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.core import Batch, CommentModel, Dimensions, Draw, ModelOutput, Rows, WordScores
from kibitz.core.rows import Packing, Shared
from kibitz.layers.ages import SpeechMarks
from kibitz.layers.decoder import Decoder, DecoderState
from kibitz.layers.embedding import FrameEmbedding, WordEmbedding
from kibitz.layers.memory import AttentionPooling
from kibitz.layers.pointer import HISTORY, CopySource, Pointer, histories
from kibitz.layers.recurrent import mlp
from kibitz.layers.steering import WordSentiments
from kibitz.layers.terms import prediction_terms
from kibitz.models.sotvae.config import SentimentLatentConfig
from kibitz.models.sotvae.diversity import Guidance, MixtureDiversity, SentimentPredictor
from kibitz.models.sotvae.encoder import Pooled
from kibitz.models.sotvae_plus.context import EITHER, NEW, NOVELTIES, ContextEncoder, novelty
from kibitz.options import option


@dataclass
class SoTVAEPlusConfig(SentimentLatentConfig):
    """These are the settings of `sotvae_plus`."""

    age_dropout: float = option(0.1, "share of training contexts that lose their ages", 0, 1)
    novelty_dropout: float = option(0.5, "share not told whether they repeat the context", 0, 1)
    no_copy: bool = option(False, "write every word from the vocabulary")
    no_context_attention: bool = option(False, "the decoder reads only the context's summary")


@dataclass(frozen=True)
class State(Rows):
    """This record holds an encoded moment, and what decoding carries from step to step."""

    moment: Pooled
    decoder: DecoderState
    source: Shared[CopySource] | None
    history: Tensor  # [rows, HISTORY], the tokens read last
    votes: Tensor  # [rows, sentiments], the sum of `WordSentiments.votes` of the tokens read
    draw: Draw | None = None
    pointed: Tensor | None = None  # [rows, context tokens], the pointer's last weights


@register_model("sotvae_plus", dataclass=SoTVAEPlusConfig)
class SoTVAEPlus(CommentModel):
    """This model adds to So-TVAE's latent a long context, a pointer and sentiment steering."""

    config_class = SoTVAEPlusConfig
    steers = True
    takes_sentiment, takes_speech = True, True

    def __init__(self, config: SoTVAEPlusConfig, dimensions: Dimensions) -> None:
        super().__init__()
        size, width = config.block_size(), config.embed_dim
        classes = dimensions.required_sentiments()
        self.embedding = WordEmbedding(dimensions, width, config.dropout)
        self.speech_marks = SpeechMarks(width) if dimensions.speech else None
        self.context_encoder = ContextEncoder(width, config.age_dropout)
        self.frame_embedding = FrameEmbedding(dimensions, width, config.frame_dropout)
        self.frame_pooling = AttentionPooling(width, single=self.frame_embedding.slots == 1)
        self.diversity = MixtureDiversity(
            size, classes, config.latent_dim, config.prior_std, config.mask_ratio
        )
        self.predictor = SentimentPredictor(width, config.predictor_dim, classes)
        self.pace = mlp(2 * width, config.predictor_dim, 1) if dimensions.timed else None
        self.word_sentiments = WordSentiments(dimensions)
        self.novelty_embedding = nn.Embedding(len(NOVELTIES), width)
        self.novelty_dropout, self.separator = config.novelty_dropout, dimensions.separator
        self.pad, self.eos = dimensions.pad, dimensions.eos
        self.sequences = int(not config.no_context_attention)
        self.decoder = Decoder(size, config.decoder_layers, vectors=5, sequences=self.sequences)
        self.output = nn.Linear(width, dimensions.vocabulary)
        self.pointer = None if config.no_copy else Pointer(width, dimensions)

    def forward(self, batch: Batch) -> ModelOutput:
        assert batch.comment is not None and batch.previous is not None
        encoded, packing = self.encode(batch), batch.packing()
        guidance = self.diversity(self.embedding.sequence(batch.comment), batch.sentiment)
        previous, targets = packing.pack(batch.previous), packing.pack(batch.comment)
        state = self._guided(encoded, guidance, self._novelty(batch.comment, batch.context))
        features, _ = self._decode(previous, packing, state.decoder)
        words = WordScores.of(self.output, features, targets)
        if self.pointer is not None and encoded.source:
            source, history = encoded.source.value, packing.pack(histories(batch.previous))
            weights = self.pointer(source, features, history, packing)
            words = replace(words, copying=source.copying(weights, targets, packing))
        terms = prediction_terms(self, batch, encoded, self.word_sentiments(batch.comment))
        return ModelOutput(words, guidance.latents, terms=terms)

    def encode(self, batch: Batch) -> State:
        words = self.embedding.sequence(batch.context, positioned=False)
        if self.speech_marks:
            words = self.speech_marks(words, batch)
        text, rows = self.context_encoder(words, batch.context_ages()), len(batch.context)
        source = Shared(self.pointer.prepare(batch.context, text), rows) if self.pointer else None
        return State(
            Pooled(text.mean(), self.frame_pooling(self.frame_embedding(batch))),
            self.decoder.start([text] * self.sequences),
            source,
            history=batch.context.new_full((rows, HISTORY), -1),
            votes=self.word_sentiments.votes.new_zeros(rows, 1),
        )

    def predict_sentiment(self, encoded: State) -> Tensor:
        return self.predictor(encoded.moment)

    def predict_pace(self, encoded: State) -> Tensor | None:
        if self.pace is None:
            return None
        return self.pace(torch.cat([encoded.moment.frames, encoded.moment.text], -1))[:, 0]

    def draw(self, encoded: State, draw: Draw) -> State:
        """Draw the latent. Generation asks for a new comment; scoring also allows a repeat."""
        asked = torch.full_like(draw.noise.keys, EITHER if draw.steering is None else NEW)
        return replace(self._guided(encoded, self.diversity.draw(draw), asked), draw=draw)

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        logits, state = self._write_or_copy(state, tokens)
        logits, votes = self.word_sentiments.steer(
            logits, state.votes, tokens, state.decoder.length, state.draw
        )
        return logits, replace(state, votes=votes)

    def attention(self, state: State) -> Tensor | None:
        return state.pointed

    def _write_or_copy(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        packing = Packing.of_step(tokens)
        features, decoder = self._decode(tokens, packing, state.decoder)
        history = torch.cat([tokens.unsqueeze(1), state.history[:, :-1]], 1)
        logits, state = self.output(features), replace(state, decoder=decoder, history=history)
        if self.pointer is None or not state.source:
            return logits, state
        source, by_context = state.source.value, state.source.by_context(packing)
        weights = self.pointer(source, features, history, by_context)
        state = replace(state, pointed=weights[:, 1:].softmax(-1))
        return source.with_copies(logits, weights, by_context), state

    def _novelty(self, comment: Tensor, context: Tensor) -> Tensor:
        told = novelty(comment, context.masked_fill(context == self.separator, self.eos), self.pad)
        dropout = self.novelty_dropout if self.training else 1
        return told.masked_fill(torch.rand(len(told), device=told.device) < dropout, EITHER)

    def _guided(self, encoded: State, guidance: Guidance, novelties: Tensor) -> State:
        moment = encoded.moment
        vectors = [moment.frames, moment.text, self.novelty_embedding(novelties), *guidance.vectors]
        return replace(encoded, decoder=self.decoder.condition(encoded.decoder, vectors))

    def _decode(
        self, tokens: Tensor, packing: Packing, state: DecoderState
    ) -> tuple[Tensor, DecoderState]:
        words = self.embedding(tokens, packing.positions + state.length)
        return self.decoder(words, packing, state)
