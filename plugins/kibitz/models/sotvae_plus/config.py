from dataclasses import dataclass

from kibitz.models.sotvae.config import SentimentLatentConfig
from kibitz.options import option


@dataclass
class SoTVAEPlusConfig(SentimentLatentConfig):
    age_dropout: float = option(0.1, "share of training contexts that lose their ages", 0, 1)
    novelty_dropout: float = option(0.5, "share not told whether they repeat the context", 0, 1)
    no_copy: bool = option(False, "write every word from the vocabulary")
    no_context_attention: bool = option(False, "the decoder reads only the context's summary")
