"""This module defines what the criterions and the generator may ask of any model."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from fairseq.dataclass import FairseqDataclass
from fairseq.dataclass.utils import gen_parser_from_dataclass
from fairseq.models import BaseFairseqModel
from fairseq.tasks import TASK_REGISTRY
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from kibitz.core.batch import Batch, Dimensions
from kibitz.core.latents import Latent
from kibitz.core.noise import Draw
from kibitz.core.word_loss import WordLogits, WordScores
from kibitz.corpus.moments import TASK
from kibitz.errors import KibitzError
from kibitz.media import FrameEncoder
from kibitz.options import checked
from kibitz.process import user_dir_path


@dataclass(frozen=True)
class LossTerm:
    """A LossTerm is one of a model's own losses. The criterion weighs, adds and logs it."""

    total: Callable[..., Tensor]  # computes the sum over the batch, which scoring does not need
    weight: float | str = 1.0  # a number, or the name of the criterion's setting that holds one
    settings: tuple[str, ...] = ()  # names of the criterion's settings that `total` is called with


@dataclass(frozen=True)
class ModelOutput:
    """This is what `forward` returns: all that the criterion needs to compute the loss."""

    words: WordScores | WordLogits | None  # None from a model that only ranks
    latents: Mapping[str, Latent]  # by the name under which the level's KL is logged
    passes: float = 1  # how many times `words` goes through the batch; their losses are averaged
    terms: Mapping[str, LossTerm] = field(default_factory=dict)  # by their names in the log


@dataclass(frozen=True)
class Choice:
    """A Choice says how to choose among the draws of a model; see decoding/likeliest.py."""

    oversample: int = 1  # latents that are drawn for each comment that is kept
    temperature: float = 1.0  # multiplies --latent-temperature
    context_weight: float = 1.0  # of how much likelier the context makes a comment
    word_reward: float = 3.0  # in nats; without it, the shortest comments would always win


class WordLayers(NamedTuple):
    """These are the layers that `--word-vectors fitted` initializes."""

    embedding: nn.Embedding
    output: nn.Linear | None = None


class CommentModel(BaseFairseqModel):
    """Every Kibitz model extends this class, and is built as `Model(config, dimensions)`.

    Training calls `forward`. Generation calls `encode`, then `draw`, then `step` for each token.
    """

    config_class: ClassVar[type[FairseqDataclass]] = FairseqDataclass
    criterion: ClassVar[str] = "elbo"  # the Kibitz criterion that reads all of its output
    writes: ClassVar[bool] = True  # false for a model that only has `match`
    takes_speech: ClassVar[bool] = False  # true if it tells a context's speech from its comments
    is_pretrained: ClassVar[bool] = False  # true if its `pmi` is good enough to choose its draws
    is_wrapper: ClassVar[bool] = False  # true for one of fairseq's own models, its `stock`
    autocasts: ClassVar[bool] = True  # true if all its layers can train in bfloat16
    steers: ClassVar[bool] = False  # true if it acts on `Draw.steering`
    choice: ClassVar[Choice] = Choice()
    is_int8: bool = False  # true if it was opened straight into int8, with no fp32 weights
    forecasts: bool = True  # false if its predictions of the sentiment were never trained
    has_latents: bool = True
    samples_words: bool = False  # true if, with no latents, its draws differ by sampling words
    takes_sentiment: bool = False
    sentiment_is_optional: bool = False  # true if it also scores a comment of unknown sentiment
    levels: tuple[str, ...] = ()  # names of latents that can be fixed while the others vary
    num_updates: int = 0
    sampled_words: int = 0  # the size of training's sampled softmax; 0 scores every word

    @property
    def has_variety(self) -> bool:
        """Tell whether two draws differ, by their latents or by their sampled words."""
        return self.has_latents or self.samples_words

    @property
    def contexts_at_once(self) -> int:
        """Return how many contexts a pipeline draws for, before it scores their draws."""
        return 64

    def rows_at_once(self, encoded: Any, rows: int) -> int:
        """Return how many of these contexts' `rows` one search may hold."""
        return rows

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        """Offer the flags also for a subclass that was registered without its dataclass."""
        super().add_args(parser)
        gen_parser_from_dataclass(parser, cls.config_class(), delete_default=True)

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> "CommentModel":
        settings = vars(cfg) if isinstance(cfg, Namespace) else cfg
        return cls(checked(cls.config_class, settings), dimensions_of(task))

    @classmethod
    def pin_backbone(cls, cfg: Any) -> bytes | None:
        """Fix a pretrained backbone's revision in `cfg`, and return its `tokenizer.json`.

        A model without one returns None, and reads the prepared folder's tokens.
        """
        return None

    @classmethod
    def backbone_encoder(cls, cfg: Any) -> FrameEncoder | None:
        """Return the frame encoder that a pretrained backbone sees with, or None if it is blind."""
        return None

    @classmethod
    def from_pretrained(cls, model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Open a checkpoint as fairseq does: by its folder and its name, or also by its path."""
        if TASK not in TASK_REGISTRY:  # the caller has imported only this model
            kwargs.setdefault("user_dir", str(user_dir_path()))
        path = Path(model_name_or_path)
        if path.suffix == ".pt" and not path.is_dir():
            return super().from_pretrained(str(path.parent), path.name, *args, **kwargs)
        return super().from_pretrained(str(model_name_or_path), *args, **kwargs)

    def set_num_updates(self, num_updates: int) -> None:
        """fairseq calls this at each update, and when it loads a checkpoint."""
        super().set_num_updates(num_updates)
        self.num_updates = num_updates

    def train(self, mode: bool = True) -> Any:
        """Skip the walk over every layer if the mode stays. fairseq sets it thrice in an update."""
        return self if mode == self.training else super().train(mode)

    def register_loss_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Hook `forward`. fairseq's distributed wrappers pass only a name of ours on to us."""
        return self.register_forward_hook(hook)

    def finish_training(self) -> None:
        """Make the model faster for inference. After this, it is not trained or saved again."""

    def prepare_for_inference_(self, cfg: Any) -> None:
        self.finish_training()
        super().prepare_for_inference_(cfg)

    def word_layers(self) -> WordLayers:
        """Return the embedding and the output layer, if the model has `--word-vectors`."""
        raise NotImplementedError

    def forward(self, batch: Batch) -> ModelOutput:
        """Score the batch's comments, with latents from the posterior."""
        raise NotImplementedError

    def in_training(self, words: WordScores, batch: Batch) -> WordScores:
        """Return the sampled softmax of `words` in training, and otherwise `words` themselves.

        It keeps the contexts' words. They get high scores, so leaving them to chance would
        make the estimate far noisier, and the model too eager to copy.
        """
        if not (self.training and self.sampled_words):
            return words
        needed = np.concatenate(batch.tokens_on_host(), axis=None)
        return words.sampled(needed, self.sampled_words)

    def encode_comments(self, batch: Batch) -> Any:
        """Return what `encode` does, but read only once a context that several comments share."""
        if batch.context_index is None:
            return self.encode(batch)
        return self.encode(batch.distinct()).select(batch.context_rows())

    def encode(self, batch: Batch) -> Any:
        """Encode each context once, into a `Rows` record that all its comments share."""
        raise NotImplementedError

    def predict_sentiment(self, encoded: Any) -> Tensor:
        """Return [rows, sentiments] logits. Only a model that takes a sentiment needs this."""
        raise NotImplementedError

    def predict_pace(self, encoded: Any) -> Tensor | None:
        """Return [rows] logs of the expected number of comments in PACE_SECONDS, or None."""
        return None

    def draw(self, encoded: Any, draw: Draw) -> Any:
        """Draw latents from the prior, and return the decoder's first state, a `Rows` record.

        Without latents, that state is what `encode` gave.
        """
        return encoded

    def step(self, state: Any, tokens: Tensor) -> tuple[Tensor, Any]:
        """Read [rows] tokens, and return [rows, vocabulary] logits with the next state."""
        raise NotImplementedError

    def score(self, state: Any, comments: Sequence[np.ndarray], rows: np.ndarray) -> Tensor | None:
        """Return each comment's log-likelihood under its row of `state`, or None to use `step`."""
        return None

    def match(self, batch: Batch) -> Tensor:
        """Return a [batch] score of each comment for its context, if the model only ranks."""
        raise NotImplementedError

    def attention(self, state: Any) -> Tensor | None:
        """Return the [rows, context tokens] weights of the step that gave `state`, or None."""
        return None


def dimensions_of(task: Any) -> Dimensions:
    if not isinstance(getattr(task, "dimensions", None), Dimensions):
        raise KibitzError(
            f"a model of Kibitz's cannot train on fairseq's {type(task).__name__}; leave --task "
            "out (post_commenting also reads a fairseq-preprocess folder)"
        )
    return task.dimensions
