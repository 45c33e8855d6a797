"""These are LiveBot's three models (Ma et al., 2019), which encode frames and text differently."""

import torch
from fairseq.models import register_model
from torch import nn

from kibitz.core import Dimensions
from kibitz.core.config import EncoderDecoderConfig, RecurrentConfig
from kibitz.core.recipes import register_sizes
from kibitz.layers.decoder import Decoder
from kibitz.layers.first_weights import init_identity, shrink_residual_branches
from kibitz.layers.memory import Memory
from kibitz.layers.recurrent import ForwardLSTM, RecurrentDecoder
from kibitz.layers.transformer import Encoder
from kibitz.models.baselines.base import Baseline


@register_model("livebot_s2s", dataclass=RecurrentConfig)
class LivebotS2S(Baseline):
    """This model's LSTM decoder attends to the frames and the text as one joined sequence."""

    config_class = RecurrentConfig

    def __init__(self, config: RecurrentConfig, dimensions: Dimensions) -> None:
        width = config.embed_dim
        decoder = RecurrentDecoder(width, config.decoder_layers, 1, config.dropout)
        super().__init__(config, dimensions, decoder)
        self.frame_reader, self.text_reader = (
            ForwardLSTM(width),
            ForwardLSTM(width, config.residual),
        )
        if config.starts_near_identity:
            decoder.init_to_pass_sequence(0)

    def memories(self, text: Memory, frames: Memory) -> list[Memory]:
        return [self.frame_reader(frames).joined(self.text_reader(text))]


register_sizes("livebot_s2s")


@register_model("fusional_rnn", dataclass=RecurrentConfig)
class FusionalRNN(Baseline):
    """In this LSTM model the text attends to the frames, and the decoder attends to both."""

    config_class = RecurrentConfig

    def __init__(self, config: RecurrentConfig, dimensions: Dimensions) -> None:
        width = config.embed_dim
        decoder = RecurrentDecoder(width, config.decoder_layers, 2, config.dropout)
        super().__init__(config, dimensions, decoder)
        self.frame_reader, self.text_reader = (
            ForwardLSTM(width),
            ForwardLSTM(width, config.residual),
        )
        self.fusion = nn.Sequential(nn.Linear(2 * width, width), nn.Tanh())
        if config.starts_near_identity:
            init_identity(self.fusion.get_parameter("0.weight")[:, :width])
            decoder.init_to_pass_sequence(1)

    def memories(self, text: Memory, frames: Memory) -> list[Memory]:
        text, frames = self.text_reader(text), self.frame_reader(frames)
        fused = self.fusion(torch.cat([text.states, frames.read(text.states)], -1))
        return [frames, Memory(fused, text.is_token)]


register_sizes("fusional_rnn")


@register_model("unified_transformer", dataclass=EncoderDecoderConfig)
class UnifiedTransformer(Baseline):
    """In this Transformer the text attends to the frames, and the decoder attends to both."""

    config_class = EncoderDecoderConfig

    def __init__(self, config: EncoderDecoderConfig, dimensions: Dimensions) -> None:
        size = config.block_size()
        super().__init__(config, dimensions, Decoder(size, config.decoder_layers, sequences=2))
        self.frame_encoder = Encoder(size, config.encoder_layers)
        self.text_encoder = Encoder(size, config.encoder_layers, others=1)
        if config.starts_near_identity:
            shrink_residual_branches(self.text_encoder)
            self.decoder.init_to_pass_sequence(1)

    def memories(self, text: Memory, frames: Memory) -> list[Memory]:
        frames = self.frame_encoder(frames)
        return [frames, self.text_encoder(text, frames)]


register_sizes("unified_transformer")
