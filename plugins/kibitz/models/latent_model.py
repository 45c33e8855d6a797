"""The interface between a model, the criterion and the generator."""

from dataclasses import dataclass
from typing import Any, ClassVar

from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel
from torch import Tensor

from kibitz.errors import KibitzError
from kibitz.layers.noise import Noise
from kibitz.layers.records import Batch, Dimensions, ModelOutput
from kibitz.layers.rows import Rows
from kibitz.options import checked


@dataclass(frozen=True)
class Draw(Rows):
    """One draw of the latents for each row."""

    noise: Noise
    temperature: float = 1.0
    sentiment: Tensor | None = None  # [rows]

    def normal(self, size: int) -> Tensor:
        """[rows, size] noise for `Gaussian.sample`."""
        return self.noise.normal(size) * self.temperature


class LatentModel(BaseFairseqModel):
    """Subclasses are built as `Model(config, dimensions)`."""

    config_class: ClassVar[type[FairseqDataclass]]
    takes_sentiment: bool = False

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> "LatentModel":
        if not isinstance(getattr(task, "dimensions", None), Dimensions):
            raise KibitzError(
                f"{cfg._name} cannot train on {type(task).__name__}: it needs a folder from "
                "`kibitz prepare`, and that folder's task"
            )
        return cls(checked(cls.config_class, cfg), task.dimensions)

    def forward(self, batch: Batch) -> ModelOutput:
        """Score the batch's comments, with latents from the posterior."""
        raise NotImplementedError

    def encode(self, batch: Batch) -> Any:
        """A `Rows` record of what all comments for one context share."""
        raise NotImplementedError

    def predict_sentiment(self, encoded: Any) -> Tensor:
        """[rows, sentiments] logits, from a model that takes a sentiment."""
        raise NotImplementedError

    def draw(self, encoded: Any, draw: Draw) -> Any:
        """Draw latents from the prior, and return the decoder's first state, a `Rows` record."""
        raise NotImplementedError

    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        """Read [rows] tokens, and return [rows, vocabulary] logits with the next state."""
        raise NotImplementedError
