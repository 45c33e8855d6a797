"""A third party's latent model: bags of words in, a Gaussian latent, a GRU out.

fairseq-train DATA --user-dir examples/new_model/bag_vae --arch bag_vae
fairseq-generate DATA --user-dir examples/new_model/bag_vae --path MODEL --sampling-latents 5
"""

from dataclasses import dataclass

import kibitz_user_dir  # noqa: F401  (registers Kibitz's tasks and criterions)
import torch
from fairseq.dataclass import FairseqDataclass
from fairseq.models import register_model
from torch import Tensor, nn

from kibitz.core import (
    Batch,
    CommentModel,
    Dimensions,
    Draw,
    Gaussian,
    Latent,
    ModelOutput,
    Rows,
    WordScores,
    register_architecture,
)
from kibitz.options import option


@dataclass
class BagVAEConfig(FairseqDataclass):
    width: int = option(64, "size of embeddings and states")
    latent_dim: int = option(8, "size of the latent")


@dataclass(frozen=True)
class State(Rows):  # the search repeats and reorders a Rows record by itself
    vector: Tensor  # [rows, width]


@register_model("bag_vae", dataclass=BagVAEConfig)
class BagVAE(CommentModel):
    config_class = BagVAEConfig

    def __init__(self, config: BagVAEConfig, dimensions: Dimensions) -> None:
        super().__init__()
        width, self.latent_dim = config.width, config.latent_dim
        self.bag = nn.EmbeddingBag(dimensions.vocabulary, width, padding_idx=dimensions.pad)
        self.prior = nn.Linear(width, 2 * self.latent_dim)
        self.posterior = nn.Linear(2 * width, 2 * self.latent_dim)
        self.start = nn.Sequential(nn.Linear(width + self.latent_dim, width), nn.Tanh())
        self.embedding = nn.Embedding(dimensions.vocabulary, width)
        self.gru = nn.GRU(width, width, batch_first=True)
        self.output = nn.Linear(width, dimensions.vocabulary)

    def forward(self, batch: Batch) -> ModelOutput:
        context = self.encode(batch).vector
        prior = Gaussian(*self.prior(context).chunk(2, -1))
        both = torch.cat([context, self.bag(batch.comment)], -1)
        posterior = Gaussian(*self.posterior(both).chunk(2, -1))
        latent = posterior.sample()
        start = self.start(torch.cat([context, latent], -1))
        states, _ = self.gru(self.embedding(batch.previous), start.unsqueeze(0))
        is_token = batch.comment != self.bag.padding_idx
        words = WordScores.of(self.output, states[is_token], batch.comment[is_token])
        return ModelOutput(words, {"kl": Latent(posterior, prior, sample=latent)})

    def encode(self, batch: Batch) -> State:
        return State(self.bag(batch.context))

    def draw(self, encoded: State, draw: Draw) -> State:
        prior = Gaussian(*self.prior(encoded.vector).chunk(2, -1))
        latent = prior.sample(draw.normal(self.latent_dim))
        return State(self.start(torch.cat([encoded.vector, latent], -1)))

    def step(self, state: State, tokens: Tensor) -> tuple[Tensor, State]:
        _, (vector,) = self.gru(self.embedding(tokens).unsqueeze(1), state.vector.unsqueeze(0))
        return self.output(vector), State(vector)


register_architecture(
    "bag_vae",
    "bag_vae",
    sizes={},
    recipe={"batch_size": 32, "lr": [5e-3], "kl_floor": 3.0, "max_epoch": 3},
)
