from dataclasses import dataclass
from typing import cast

import torch
import torch.nn.functional as F
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.layers.draw import Draw
from kibitz.layers.dropout import Dropout
from kibitz.layers.output import zipf_output
from kibitz.layers.records import Batch, Codes, Dimensions, ModelOutput, WordScores
from kibitz.layers.recurrent import BiLSTM
from kibitz.layers.rows import Rows
from kibitz.models.choices import WordVectorsConfig
from kibitz.models.comment_model import CommentModel, WordLayers
from kibitz.options import option
from kibitz.text.vocabulary import PAD


@dataclass
class SpaceFusionConfig(WordVectorsConfig):
    embed_dim: int = option(100, "size of word embeddings", 1)
    hidden_dim: int = option(500, "size of each LSTM's state", 1)
    latent_dim: int = option(128, "size of the codes; noise and radius are scaled for 128", 1)
    code_noise: float = option(0.1, "deviation of the noise added to the codes in training", 0)
    sampling_radius: float = option(1.5, "replies come from within this of the post's code", 0)
    dropout: float = option(0.0, "dropout on embeddings", 0, 1)


@dataclass(frozen=True)
class Point(Rows):
    code: Tensor  # [rows, latent]
    memory: tuple[Tensor, ...] = ()  # the decoder's state and cell, [rows, hidden]


@register_model("spacefusion", dataclass=SpaceFusionConfig)
class SpaceFusion(CommentModel):
    config_class = SpaceFusionConfig
    criterion = "fusion"

    def __init__(self, config: SpaceFusionConfig, dimensions: Dimensions) -> None:
        super().__init__()
        self.config = config
        embed, hidden, latent = config.embed_dim, config.hidden_dim, config.latent_dim
        self.embedding = nn.Sequential(
            nn.Embedding(dimensions.vocabulary, embed, PAD), Dropout(config.dropout)
        )
        self.post_reader, self.post_code = BiLSTM(embed, hidden), nn.Linear(2 * hidden, latent)
        self.reply_reader, self.reply_code = BiLSTM(embed, hidden), nn.Linear(2 * hidden, latent)
        self.start = nn.Linear(latent, 2 * hidden)
        self.lstm = nn.LSTM(embed, hidden, batch_first=True)
        self.output = zipf_output(hidden, dimensions.vocabulary)

    def word_layers(self) -> WordLayers:
        return WordLayers(cast(nn.Embedding, self.embedding[0]), self.output)

    def forward(self, batch: Batch) -> ModelOutput:
        """The comment is decoded from the post's code, from its own, and from a point between."""
        assert batch.comment is not None and batch.previous is not None
        real = batch.comment != PAD
        post = self.encode(batch).code
        comment = self.reply_code(self.reply_reader(self.embedding(batch.comment), real).summary)
        between = post.lerp(comment, torch.rand_like(post[:, :1]))
        codes = torch.cat([post, comment, between])
        if self.training:
            codes = codes + self.config.code_noise * torch.randn_like(codes)

        states, _ = self._decode(self._point(codes), batch.previous.repeat(3, 1))
        packing = batch.packing(passes=3)
        targets = packing.pack(batch.comment.repeat(3, 1))
        words = WordScores.of(self.output, packing.pack(states), targets)
        return ModelOutput(words, latents={}, passes=3, codes=Codes(post, comment))

    def encode(self, batch: Batch) -> Point:
        reading = self.post_reader(self.embedding(batch.context), batch.context != PAD)
        return Point(self.post_code(reading.summary))

    def draw(self, encoded: Point, draw: Draw) -> Point:
        """Uniformly within the ball around the post's code."""
        size = self.config.latent_dim
        distance = draw.noise.fork("distance").uniform(1) ** (1 / size)
        radius = self.config.sampling_radius * draw.temperature
        offset = F.normalize(draw.noise.normal(size), dim=-1) * distance * radius
        return self._point(encoded.code + offset.to(encoded.code.dtype))

    def step(self, state: Point, tokens: Tensor) -> tuple[Tensor, Point]:
        states, state = self._decode(state, tokens.unsqueeze(1))
        return self.output(states[:, 0]), state

    def _point(self, code: Tensor) -> Point:
        return Point(code, self.start(code).tanh().chunk(2, -1))

    def _decode(self, point: Point, tokens: Tensor) -> tuple[Tensor, Point]:
        memory = tuple(part.unsqueeze(0).contiguous() for part in point.memory)
        states, memory = self.lstm(self.embedding(tokens), memory)
        return states, Point(point.code, tuple(part[0] for part in memory))
