"""fairseq's own encoder-decoders, behind the interface of ours."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from kibitz.layers.records import Batch
from kibitz.layers.rows import Rows
from kibitz.models.comment_model import CommentModel
from kibitz.text.vocabulary import PAD


@dataclass(frozen=True)
class StockState(Rows):
    """fairseq's own state, which only its own model knows how to reorder."""

    model: Any
    encoder_out: Any
    real: Tensor  # [rows, context tokens]
    tokens: Tensor  # [rows, read so far]
    cache: dict[str, Any] = field(default_factory=dict)

    def select(self, rows: Tensor) -> "StockState":
        cache = {name: dict(v) if isinstance(v, dict) else v for name, v in self.cache.items()}
        self.model.decoder.reorder_incremental_state_scripting(cache, rows)
        encoder_out = self.model.encoder.reorder_encoder_out(self.encoder_out, rows)
        return StockState(self.model, encoder_out, self.real[rows], self.tokens[rows], cache)


class StockModel(CommentModel):
    has_latents = False

    def __init__(self, stock: Any) -> None:
        super().__init__()
        self.stock = stock

    def encode(self, batch: Batch) -> StockState:
        real = batch.context != PAD
        lengths, order = real.sum(1).sort(descending=True, stable=True)  # as fairseq's LSTM wants
        encoder_out = self.stock.encoder(batch.context[order], src_lengths=lengths)
        encoder_out = self.stock.encoder.reorder_encoder_out(encoder_out, order.argsort())
        return StockState(self.stock, encoder_out, real, batch.context[:, :0])

    def step(self, state: StockState, tokens: Tensor) -> tuple[Tensor, StockState]:
        state = replace(state, tokens=torch.cat([state.tokens, tokens.unsqueeze(1)], 1))
        output = self.stock.decoder(
            state.tokens, encoder_out=state.encoder_out, incremental_state=state.cache
        )
        return self.stock.get_normalized_probs(output, log_probs=True)[:, -1], state


def stepping(model: Any) -> CommentModel:
    """Any model that Kibitz trains, as one that encodes and takes steps."""
    return model if isinstance(model, CommentModel) else StockModel(model).train(model.training)
