"""LiveBot's Unified Transformer: the text attends to the frames, and the decoder to both."""

from fairseq.models import register_model

from kibitz.layers.decoder import Decoder
from kibitz.layers.first_weights import quieten
from kibitz.layers.memory import Memory
from kibitz.layers.records import Dimensions
from kibitz.layers.transformer import Encoder
from kibitz.models.baseline import Baseline
from kibitz.models.sizes import EncoderDecoderConfig, register_sizes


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
