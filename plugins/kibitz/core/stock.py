"""This module puts fairseq's own ("stock") encoder-decoders behind our models' interface."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch
from fairseq.models import ARCH_MODEL_REGISTRY, FairseqEncoderDecoderModel
from torch import Tensor

from kibitz.core.batch import Batch
from kibitz.core.model import CommentModel
from kibitz.core.rows import Rows, to_device
from kibitz.errors import KibitzError


@dataclass(frozen=True)
class StockState(Rows):
    """This is a fairseq model's decoding state, which only that model can reorder."""

    model: Any
    encoder_out: Any
    is_token: Tensor  # [rows, context tokens]
    tokens: Tensor  # [rows, read so far]
    cache: dict[str, Any] = field(default_factory=dict)

    def select(self, rows: Tensor) -> "StockState":
        rows = to_device(rows, self.tokens.device)
        cache = {name: dict(v) if isinstance(v, dict) else v for name, v in self.cache.items()}
        self.model.decoder.reorder_incremental_state_scripting(cache, rows)
        encoder_out = self.model.encoder.reorder_encoder_out(self.encoder_out, rows)
        return StockState(self.model, encoder_out, self.is_token[rows], self.tokens[rows], cache)


class StockModel(CommentModel):
    """This wrapper gives a fairseq encoder-decoder the methods `encode` and `step`."""

    has_latents, autocasts = False, False

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock

    def encode(self, batch: Batch) -> StockState:
        is_token = batch.context != self.stock.encoder.dictionary.pad()
        # fairseq's LSTM needs the longest row first.
        lengths, order = is_token.sum(1).sort(descending=True, stable=True)
        encoder_out = self.stock.encoder(batch.context[order], src_lengths=lengths)
        encoder_out = self.stock.encoder.reorder_encoder_out(encoder_out, order.argsort())
        return StockState(self.stock, encoder_out, is_token, batch.context[:, :0])

    def step(self, state: StockState, tokens: Tensor) -> tuple[Tensor, StockState]:
        state = replace(state, tokens=torch.cat([state.tokens, tokens.unsqueeze(1)], 1))
        output = self.stock.decoder(
            state.tokens, encoder_out=state.encoder_out, incremental_state=state.cache
        )
        return self.stock.get_normalized_probs(output, log_probs=True)[:, -1], state


class _Wrapper(StockModel):
    is_wrapper = True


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


def pin_backbone(cfg: Any) -> bytes | None:
    """Call `CommentModel.pin_backbone` of the architecture. fairseq's own have no backbone."""
    model = ARCH_MODEL_REGISTRY.get(cfg._name, object)
    return model.pin_backbone(cfg) if issubclass(model, CommentModel) else None


def default_settings(architecture: str) -> dict[str, Any]:
    """Return the defaults of an architecture's `config_class`. fairseq's own have none."""
    config_class = getattr(ARCH_MODEL_REGISTRY.get(architecture), "config_class", None)
    return {each.name: each.default for each in fields(config_class)} if config_class else {}


def as_comment_model(model: Any) -> CommentModel:
    """Return any model that Kibitz trains as a `CommentModel`, wrapping it if necessary."""
    return model if isinstance(model, CommentModel) else _Wrapper(model).train(model.training)
