"""These are LiveBot's three models (Ma et al., 2019), which encode frames and text differently."""

import torch
from fairseq.models import register_model
from torch import nn

from kibitz.core import Dimensions
from kibitz.core.config import EncoderDecoderConfig, RecurrentConfig
from kibitz.core.recipes import register_sizes
from kibitz.layers.decoder import Decoder
from kibitz.layers.first_weights import pass_through, quieten
from kibitz.layers.memory import Memory
from kibitz.layers.recurrent import Reader, RecurrentDecoder
from kibitz.layers.transformer import Encoder
from kibitz.models.baselines.base import Baseline


@register_model("livebot_s2s", dataclass=RecurrentConfig)
class LivebotS2S(Baseline):
    config_class = RecurrentConfig

    def __init__(self, config: RecurrentConfig, dimensions: Dimensions) -> None:
        width = config.embed_dim
        decoder = RecurrentDecoder(width, config.decoder_layers, 1, config.dropout)
        super().__init__(config, dimensions, decoder)
        self.frame_reader, self.text_reader = Reader(width), Reader(width, config.residual)
        if config.starts_open:
            decoder.open_to_sequence(0)

    def memories(self, text: Memory, frames: Memory) -> list[Memory]:
        return [self.frame_reader(frames).joined(self.text_reader(text))]


register_sizes("livebot_s2s")


@register_model("fusional_rnn", dataclass=RecurrentConfig)
class FusionalRNN(Baseline):
    config_class = RecurrentConfig

    def __init__(self, config: RecurrentConfig, dimensions: Dimensions) -> None:
        width = config.embed_dim
        decoder = RecurrentDecoder(width, config.decoder_layers, 2, config.dropout)
        super().__init__(config, dimensions, decoder)
        self.frame_reader, self.text_reader = Reader(width), Reader(width, config.residual)
        self.fusion = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh())
        if config.starts_open:
            pass_through(self.fusion.get_parameter("0.weight")[:, :width])
            decoder.open_to_sequence(1)

    def memories(self, text: Memory, frames: Memory) -> list[Memory]:
        text, frames = self.text_reader(text), self.frame_reader(frames)
        fused = self.fusion(torch.cat([text.states, frames.read(text.states)], -1))
        return [frames, Memory(fused, text.is_token)]


register_sizes("fusional_rnn")


@register_model("unified_transformer", dataclass=EncoderDecoderConfig)
class UnifiedTransformer(Baseline):
    config_class = EncoderDecoderConfig

    def __init__(self, config: EncoderDecoderConfig, dimensions: Dimensions) -> None:
        size = config.block_size()
        super().__init__(config, dimensions, Decoder(size, config.decoder_layers, sequences=2))
        self.frame_encoder = Encoder(size, config.encoder_layers)
        self.text_encoder = Encoder(size, config.encoder_layers, others=1)
        if config.starts_open:
            quieten(self.text_encoder)
            self.decoder.open_to_sequence(1)

    def memories(self, text: Memory, frames: Memory) -> list[Memory]:
        frames = self.frame_encoder(frames)
        return [frames, self.text_encoder(text, frames)]


register_sizes("unified_transformer")
