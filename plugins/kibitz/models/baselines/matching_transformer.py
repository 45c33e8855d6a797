"""This is the Matching Transformer (Duan et al., 2020), which ranks but does not write."""

from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.core import Batch, CommentModel, Dimensions, LossTerm, ModelOutput
from kibitz.core.config import BlocksConfig, FirstWeightsConfig
from kibitz.core.model import WordLayers
from kibitz.core.recipes import register_sizes
from kibitz.errors import KibitzError
from kibitz.layers.embedding import FrameEmbedding, WordEmbedding
from kibitz.layers.first_weights import init_identity, shrink_residual_branches
from kibitz.layers.memory import AttentionPooling, Memory
from kibitz.layers.transformer import FusionLayer
from kibitz.options import option


@dataclass
class MatchingConfig(BlocksConfig, FirstWeightsConfig):
    """These are the Matching Transformer's settings."""

    encoder_layers: int = option(6, "layers in which the streams attend to each other", 1)
    audio_dim: int = option(0, "number of audio features at the end of each frame's vector", 0)


@register_model("matching_transformer", dataclass=MatchingConfig)
class MatchingTransformer(CommentModel):
    """In this model a moment and a candidate attend to each other, and a cosine scores them."""

    config_class = MatchingConfig
    criterion = "margin"
    writes = has_latents = False

    def __init__(self, config: MatchingConfig, dimensions: Dimensions) -> None:
        super().__init__()
        size, width, audio = config.block_size(), config.embed_dim, config.audio_dim
        if audio and (not dimensions.frames or audio >= dimensions.frame_dim):
            raise KibitzError("--audio-dim must be less than the number of a frame's features")
        self.feature_dims = [dimensions.frame_dim - audio, *([audio] if audio else [])]
        self.embedding = WordEmbedding(dimensions, width, config.dropout)
        self.feature_embeddings = nn.ModuleList(
            FrameEmbedding(replace(dimensions, frame_dim=dim), width, config.frame_dropout)
            for dim in self.feature_dims
        )
        single = [False, False, *[dimensions.frames <= 1] * len(self.feature_dims)]
        self.layers: Any = nn.ModuleList(
            nn.ModuleList(FusionLayer(size, others=len(single) - 1) for _ in single)
            for _ in range(config.encoder_layers)
        )
        self.poolings = nn.ModuleList(AttentionPooling(width, each) for each in single)
        self.moment = nn.Linear((len(single) - 1) * width, width)
        if config.starts_near_identity:
            shrink_residual_branches(self.layers)
            init_identity(self.moment.weight[:, :width], 4)  # at first, text outweighs frames

    def word_layers(self) -> WordLayers:
        return WordLayers(self.embedding.table)

    def forward(self, batch: Batch) -> ModelOutput:
        """Score each context's own comment, and as a decoy the comment of the row before."""
        assert batch.comment is not None
        decoys = replace(batch, comment=batch.comment.roll(1, 0))
        lead = self.match(batch) - self.match(decoys)
        terms = {
            "hinge": LossTerm(lambda margin: (margin - lead).relu().sum(), settings=("margin",)),
            "accuracy": LossTerm((lead > 0).sum, weight=0),
        }
        return ModelOutput(words=None, latents={}, terms=terms)

    def match(self, batch: Batch) -> Tensor:
        assert batch.comment is not None
        streams = [*map(self.embedding.sequence, (batch.comment, batch.context))]
        streams += self._features(batch)
        for layer in self.layers:
            streams = [
                fusion(streams[own], streams[:own] + streams[own + 1 :])
                for own, fusion in enumerate(layer)
            ]
        comment, *moment = (pool(each) for pool, each in zip(self.poolings, streams, strict=True))
        return F.cosine_similarity(comment.float(), self.moment(torch.cat(moment, -1)).float())

    def _features(self, batch: Batch) -> list[Memory]:
        if batch.frames is None:
            return [embedding(batch) for embedding in self.feature_embeddings]
        parts = zip(self.feature_embeddings, batch.frames.split(self.feature_dims, -1), strict=True)
        return [embedding(replace(batch, frames=part)) for embedding, part in parts]


# A decoy is the comment of the row before, so neighbouring rows must not share a context.
register_sizes("matching_transformer", {"criterion": "margin", "comments_per_context": 1})
