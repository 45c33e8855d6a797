"""These are CMAC's two models for news with images. Both use bilinear co-attention."""

import torch
from fairseq.models import register_model
from torch import nn

from kibitz.core import Dimensions
from kibitz.core.config import EncoderDecoderConfig, RecurrentConfig
from kibitz.core.recipes import register_sizes
from kibitz.layers.decoder import Decoder
from kibitz.layers.first_weights import shrink_residual_branches
from kibitz.layers.memory import Memory
from kibitz.layers.recurrent import ForwardLSTM, RecurrentDecoder
from kibitz.layers.transformer import Encoder
from kibitz.models.baselines.base import Baseline

_SEQUENCES = 4  # how many `BilinearCoAttention` returns


class BilinearCoAttention(nn.Module):
    """This module lets text and images attend to each other through one affinity matrix."""

    def __init__(self, width: int, text_encoder: nn.Module, image_encoder: nn.Module) -> None:
        super().__init__()
        self.text_encoder, self.image_encoder = text_encoder, image_encoder
        self.affinity = nn.Parameter(torch.eye(width))

    def forward(self, text: Memory, images: Memory) -> list[Memory]:
        """Return the text, the images, and what each of them reads from the other."""
        text, images = self.text_encoder(text), self.image_encoder(images)
        return [
            text,
            images,
            Memory(images.read(text.states @ self.affinity), text.is_token),
            Memory(text.read(images.states @ self.affinity.T), images.is_token),
        ]


@register_model("cmac_s2s", dataclass=RecurrentConfig)
class CmacS2S(Baseline):
    """This is CMAC with LSTM encoders and an LSTM decoder."""

    config_class = RecurrentConfig

    def __init__(self, config: RecurrentConfig, dimensions: Dimensions) -> None:
        width = config.embed_dim
        decoder = RecurrentDecoder(width, config.decoder_layers, _SEQUENCES, config.dropout)
        super().__init__(config, dimensions, decoder)
        self.coattention = BilinearCoAttention(
            width, ForwardLSTM(width, config.residual), ForwardLSTM(width)
        )
        if config.starts_near_identity:
            decoder.init_to_pass_sequence(0)

    def memories(self, text: Memory, frames: Memory) -> list[Memory]:
        return self.coattention(text, frames)


@register_model("cmac_transformer", dataclass=EncoderDecoderConfig)
class CmacTransformer(Baseline):
    """This is CMAC with Transformer encoders and a Transformer decoder."""

    config_class = EncoderDecoderConfig

    def __init__(self, config: EncoderDecoderConfig, dimensions: Dimensions) -> None:
        size, layers = config.block_size(), config.encoder_layers
        decoder = Decoder(size, config.decoder_layers, sequences=_SEQUENCES)
        super().__init__(config, dimensions, decoder)
        encoders = Encoder(size, layers), Encoder(size, layers)
        self.coattention = BilinearCoAttention(size.width, *encoders)
        if config.starts_near_identity:
            shrink_residual_branches(self.coattention.text_encoder)
            decoder.init_to_pass_sequence(0)

    def memories(self, text: Memory, frames: Memory) -> list[Memory]:
        return self.coattention(text, frames)


register_sizes("cmac_s2s")
register_sizes("cmac_transformer")
