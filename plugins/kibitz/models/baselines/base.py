"""This module holds what the baselines for video and news share. Each adds only its encoders."""

from typing import Any

from torch import Tensor

from kibitz.core import Batch, CommentModel, Dimensions, ModelOutput, WordScores
from kibitz.core.config import BaselineConfig
from kibitz.core.model import WordLayers
from kibitz.core.rows import Packing
from kibitz.layers.embedding import FrameEmbedding, WordEmbedding, decoder_input, output_layer
from kibitz.layers.memory import Memory
from kibitz.layers.recurrent import RecurrentDecoder


class Baseline(CommentModel):
    """A Baseline is an encoder-decoder without latents. A subclass implements `memories`."""

    has_latents = False

    def __init__(self, config: BaselineConfig, dimensions: Dimensions, decoder: Any) -> None:
        """`decoder` is a `Decoder` or a `RecurrentDecoder`."""
        super().__init__()
        self.embedding = WordEmbedding(dimensions, config.embed_dim, config.dropout)
        self.frame_embedding = FrameEmbedding(dimensions, config.embed_dim, config.frame_dropout)
        self.decoder, self.sampled_words = decoder, config.sampled_words
        self._positioned = not isinstance(decoder, RecurrentDecoder)
        self.decoder_input = decoder_input(config.embed_dim, config.tied and self._positioned)
        self.output = output_layer(self.embedding.table, config.tied)

    def word_layers(self) -> WordLayers:
        return WordLayers(self.embedding.table, self.output)

    def memories(self, text: Memory, frames: Memory) -> list[Memory]:
        """Encode the embedded inputs into the sequences that the decoder attends to."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> ModelOutput:
        return ModelOutput(self.word_scores(batch, self.encode_comments(batch)), latents={})

    def encode(self, batch: Batch) -> Any:
        text = self.embedding.sequence(batch.context, self._positioned)
        return self.decoder.start(self.memories(text, self.frame_embedding(batch)))

    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        features, state = self._decode(tokens, Packing.of_step(tokens), state)
        return self.output(features), state

    def word_scores(self, batch: Batch, state: Any) -> WordScores:
        assert batch.comment is not None and batch.previous is not None
        packing = batch.packing()
        features, _ = self._decode(packing.pack(batch.previous), packing, state)
        words = WordScores.of(self.output, features, packing.pack(batch.comment))
        return self.in_training(words, batch)

    def _decode(self, tokens: Tensor, packing: Packing, state: Any) -> tuple[Tensor, Any]:
        positions = packing.positions + state.length if self._positioned else None
        return self.decoder(self.decoder_input(self.embedding(tokens, positions)), packing, state)
