"""This is SpaceFusion, a baseline of SARN's, which puts posts and comments in one space."""

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.core import Batch, CommentModel, Dimensions, Draw, ModelOutput, Rows, WordScores
from kibitz.core.config import WordVectorsConfig
from kibitz.core.model import LossTerm, WordLayers
from kibitz.core.recipes import REPLY_RECIPES, register_architecture
from kibitz.layers.dropout import Dropout
from kibitz.layers.embedding import zipf_output
from kibitz.layers.recurrent import BiLSTM
from kibitz.options import option

_EPSILON = 1e-8  # a post can be twice in a batch, and a square root has no gradient at 0
_SIZES: dict[str, dict[str, float]] = {
    "": {},
    "_small": {"embed_dim": 96, "hidden_dim": 160, "dropout": 0.1},
    "_tiny": {"embed_dim": 24, "hidden_dim": 32, "latent_dim": 32},
}


@dataclass
class SpaceFusionConfig(WordVectorsConfig):
    """These are SpaceFusion's settings."""

    embed_dim: int = option(100, "size of word embeddings", 1)
    hidden_dim: int = option(500, "size of each LSTM's state", 1)
    latent_dim: int = option(128, "size of the codes; noise and radius are scaled for 128", 1)
    code_noise: float = option(0.1, "deviation of the noise added to the codes in training", 0)
    sampling_radius: float = option(1.5, "replies come from within this of the post's code", 0)
    dropout: float = option(0.0, "dropout on embeddings", 0, 1)


@dataclass(frozen=True)
class CodeState(Rows):
    """This record holds a code, and the state of the decoder that started from it."""

    code: Tensor  # [rows, latent]
    memory: tuple[Tensor, ...] = ()  # the decoder's state and cell, [rows, hidden]


@register_model("spacefusion", dataclass=SpaceFusionConfig)
class SpaceFusion(CommentModel):
    """In SpaceFusion a post encoder and a comment autoencoder share one decoder."""

    config_class = SpaceFusionConfig
    criterion = "fusion"

    def __init__(self, config: SpaceFusionConfig, dimensions: Dimensions) -> None:
        super().__init__()
        self.config, self.pad = config, dimensions.pad
        embed, hidden, latent = config.embed_dim, config.hidden_dim, config.latent_dim
        self.embedding = nn.Sequential(
            nn.Embedding(dimensions.vocabulary, embed, self.pad), Dropout(config.dropout)
        )
        self.post_reader, self.post_code = BiLSTM(embed, hidden), nn.Linear(2 * hidden, latent)
        self.reply_reader, self.reply_code = BiLSTM(embed, hidden), nn.Linear(2 * hidden, latent)
        self.start = nn.Linear(latent, 2 * hidden)
        self.lstm = nn.LSTM(embed, hidden, batch_first=True)
        self.output = zipf_output(hidden, dimensions.vocabulary)

    def word_layers(self) -> WordLayers:
        return WordLayers(cast(nn.Embedding, self.embedding[0]), self.output)

    def forward(self, batch: Batch) -> ModelOutput:
        """Decode the comment from the post's code, from its own, and from a point between."""
        assert batch.comment is not None and batch.previous is not None
        post = self.encode(batch).code
        reading = self.reply_reader(self.embedding(batch.comment), batch.comment != self.pad)
        comment = self.reply_code(reading.summary)
        between = post.lerp(comment, torch.rand_like(post[:, :1]))
        codes = torch.cat([post, comment, between])
        if self.training:
            codes = codes + self.config.code_noise * torch.randn_like(codes)

        states, _ = self._decode(self._first_state(codes), batch.previous.repeat(3, 1))
        packing = batch.packing(np.tile(np.arange(len(batch.context)), 3))
        targets = packing.pack(batch.comment.repeat(3, 1))
        words = WordScores.of(self.output, packing.pack(states), targets)
        fusion = partial(_fusion, post.float(), comment.float())
        terms = {"fusion": LossTerm(fusion, "fusion_weight", settings=("fusion_cap",))}
        return ModelOutput(words, latents={}, passes=3, terms=terms)

    def encode(self, batch: Batch) -> CodeState:
        reading = self.post_reader(self.embedding(batch.context), batch.context != self.pad)
        return CodeState(self.post_code(reading.summary))

    def draw(self, encoded: CodeState, draw: Draw) -> CodeState:
        """Draw a code uniformly from the ball around the post's code."""
        size = self.config.latent_dim
        distance = draw.noise.fork("distance").uniform(1) ** (1 / size)
        radius = self.config.sampling_radius * draw.temperature
        offset = F.normalize(draw.noise.normal(size), dim=-1) * distance * radius
        return self._first_state(encoded.code + offset.to(encoded.code.dtype))

    def step(self, state: CodeState, tokens: Tensor) -> tuple[Tensor, CodeState]:
        states, state = self._decode(state, tokens.unsqueeze(1))
        return self.output(states[:, 0]), state

    def _first_state(self, code: Tensor) -> CodeState:
        return CodeState(code, self.start(code).tanh().chunk(2, -1))

    def _decode(self, state: CodeState, tokens: Tensor) -> tuple[Tensor, CodeState]:
        memory = tuple(part.unsqueeze(0).contiguous() for part in state.memory)
        states, memory = self.lstm(self.embedding(tokens), memory)
        return states, CodeState(state.code, tuple(part[0] for part in memory))


def _fusion(posts: Tensor, comments: Tensor, cap: float) -> Tensor:
    """Return a loss that pulls a post's code towards its comment's, and pushes others apart."""
    return _distance(posts, comments).sum() - _spread(posts, cap) - _spread(comments, cap)


def _spread(codes: Tensor, cap: float) -> Tensor:
    """Sum, over the codes, each one's mean capped distance to the others."""
    distances = _distance(codes.unsqueeze(0), codes.unsqueeze(1))
    others = ~torch.eye(len(codes), dtype=torch.bool, device=codes.device)
    return (distances.clamp(max=cap) * others).sum() / max(1, len(codes) - 1)


def _distance(first: Tensor, second: Tensor) -> Tensor:
    """Return the root mean square difference, which does not grow with the size of the codes."""
    return ((first - second).square().mean(-1) + _EPSILON).sqrt()


for size, sizes in _SIZES.items():
    # The fusion term pushes a batch's posts apart, so they must differ.
    recipe = REPLY_RECIPES[size] | {"criterion": "fusion", "comments_per_context": 1}
    register_architecture("spacefusion", "spacefusion" + size, sizes=sizes, recipe=recipe)
