"""So-TVAE: Sentiment-oriented Transformer-based Variational Autoencoder for live video comments."""

from kibitz.models.sotvae import architectures  # noqa: F401
from kibitz.models.sotvae.config import SoTVAEConfig
from kibitz.models.sotvae.network import SoTVAE

__all__ = ["SoTVAE", "SoTVAEConfig"]
