"""This module hides the differences between the fairseq models that can be given a latent."""

from typing import Any, Protocol

from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.models.lstm import LSTMModel
from fairseq.models.transformer import TransformerModel
from torch import Tensor, nn

from kibitz.errors import KibitzError


class Base(Protocol):
    """A Base is an adapter that reaches into one of fairseq's encoder-decoders."""

    def width(self, model: Any) -> int:
        """Return the width of the encoder's states."""

    def states(self, encoder_out: Any) -> Tensor:
        """Return the encoder's states, as [context tokens, batch, width]."""

    def shifted(self, encoder_out: Any, shift: Tensor) -> Any:
        """Add a [batch, width] shift to every part of `encoder_out` that the decoder reads."""

    def output_layer(self, model: Any) -> nn.Module:
        """Return the module whose weight projects onto the vocabulary."""


class _Transformer:
    def width(self, model: Any) -> int:
        return model.encoder.embed_tokens.embedding_dim

    def states(self, encoder_out: Any) -> Tensor:
        return encoder_out["encoder_out"][0]

    def shifted(self, encoder_out: Any, shift: Tensor) -> Any:
        return encoder_out | {"encoder_out": [self.states(encoder_out) + shift]}

    def output_layer(self, model: Any) -> nn.Module:
        return model.decoder.output_projection


class _LSTM:
    def width(self, model: Any) -> int:
        return model.encoder.output_units

    def states(self, encoder_out: Any) -> Tensor:
        return encoder_out[0]

    def shifted(self, encoder_out: Any, shift: Tensor) -> Any:
        states, hidden, cell, padding = encoder_out
        return states + shift, hidden + shift, cell + shift, padding

    def output_layer(self, model: Any) -> nn.Module:
        decoder = model.decoder
        return decoder.embed_tokens if decoder.share_input_output_embed else decoder.fc_out


_BASES: dict[type, Base] = {TransformerModel: _Transformer(), LSTMModel: _LSTM()}


def find_base(arch: str) -> tuple[Any, Base]:
    """Return the model class that an architecture's name stands for, and its adapter."""
    model_class = ARCH_MODEL_REGISTRY.get(arch)
    model_class = getattr(model_class, "stock_class", model_class)  # `seq2seq` lends its sizes
    if model_class not in _BASES:
        raise KibitzError(
            f"--base-arch {arch} cannot be given a latent: choose transformer, lstm, or one of "
            "their named sizes, such as transformer_iwslt_de_en"
        )
    return model_class, _BASES[model_class]
