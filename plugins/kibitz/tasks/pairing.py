"""Models and criterions that cannot work together are refused before training."""

from typing import Any

from fairseq.models import FairseqEncoderDecoderModel

from kibitz.criterions.terms import TermsCriterion
from kibitz.errors import KibitzError
from kibitz.models.comment_model import CommentModel


def check_model(model: type, arch: str) -> None:
    stock = issubclass(model, FairseqEncoderDecoderModel)
    # Non-autoregressive and speech models are encoder-decoders that take other batches.
    foreign = model.__module__.startswith(("fairseq.models.nat", "fairseq.models.speech"))
    if not issubclass(model, CommentModel) and (foreign or not stock):
        raise KibitzError(
            f"--arch {arch} is not an encoder-decoder that reads text and writes word by word, "
            "so it cannot turn a context into a comment"
        )
    if model.__module__.startswith("fairseq.models.fconv"):
        raise KibitzError(f"--arch {arch} takes flags that only its own task, translation, has")


def check_criterion(criterion_class: type, name: str, model: Any) -> None:
    """A third party's criterion is trusted to know the model that it is given."""
    if not isinstance(model, CommentModel):
        if issubclass(criterion_class, TermsCriterion):
            raise KibitzError(
                f"--criterion {name} needs a model of Kibitz's; use cross_entropy, or give this "
                "model a latent with --arch latent_seq2seq --base-arch ARCH"
            )
    elif name != model.criterion and criterion_class.__module__.startswith(("fairseq.", "kibitz.")):
        raise KibitzError(
            f"--criterion {name} cannot read this model's output; use {model.criterion}"
        )
