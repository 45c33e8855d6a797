"""A latent model, shown to fairseq's `SequenceGenerator` as an encoder and a decoder."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.sequence_generator import EnsembleModel
from torch import Tensor

from kibitz.layers.rows import Rows


@dataclass
class _Cursor:
    """The search reorders the "encoder output" with its beams, so the state travels as that."""

    state: Rows


class LatentSearchModel(EnsembleModel):
    def forward_encoder(self, net_input: dict[str, Any]) -> _Cursor:
        return _Cursor(net_input["state"])

    def reorder_encoder_out(self, cursor: _Cursor, new_order: Tensor) -> _Cursor:
        return _Cursor(cursor.state.select(new_order))

    def forward_decoder(
        self, tokens: Tensor, cursor: _Cursor, incremental_states: Any, temperature: float = 1.0
    ) -> tuple[Tensor, Tensor | None]:
        logits, cursor.state = self.single_model.step(cursor.state, tokens[:, -1])
        logits = logits if temperature == 1 else logits / temperature
        log_probs = logits.log_softmax(-1, dtype=torch.float32)
        return log_probs, self.single_model.attention(cursor.state)
