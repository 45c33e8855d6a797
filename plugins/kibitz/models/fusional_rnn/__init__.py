"""LiveBot's Fusional RNN: the text attends to the frames, and the decoder to both."""

import torch
from fairseq.models import register_model
from torch import nn

from kibitz.layers.first_weights import pass_through
from kibitz.layers.memory import Memory
from kibitz.layers.records import Dimensions
from kibitz.layers.recurrent import Reader
from kibitz.layers.recurrent_decoder import RecurrentDecoder
from kibitz.models.baseline import Baseline
from kibitz.models.sizes import RecurrentConfig, register_sizes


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
        return [frames, Memory(fused, text.real)]


register_sizes("fusional_rnn")
