"""LiveBot's sequence-to-sequence baseline: two encoders, whose outputs are joined."""

from fairseq.models import register_model

from kibitz.layers.memory import Memory
from kibitz.layers.records import Dimensions
from kibitz.layers.recurrent import Reader
from kibitz.layers.recurrent_decoder import RecurrentDecoder
from kibitz.models.baseline import Baseline
from kibitz.models.sizes import RecurrentConfig, register_sizes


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
