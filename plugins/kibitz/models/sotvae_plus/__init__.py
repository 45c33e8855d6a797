"""`sotvae_plus` is So-TVAE with a long context that it can copy from."""

from kibitz.core.recipes import RECIPES, register_sizes
from kibitz.models.sotvae.config import LOSS_WEIGHTS
from kibitz.models.sotvae_plus.network import SoTVAEPlus, SoTVAEPlusConfig

__all__ = ["SoTVAEPlus", "SoTVAEPlusConfig"]

register_sizes(
    "sotvae_plus",
    LOSS_WEIGHTS | {"context_comments": 20, "max_context_tokens": 300, "context_dropout": 0.1},
    small={"predictor_dim": 128, "latent_dim": 32},
    tiny={"predictor_dim": 32, "latent_dim": 8},
)
RECIPES["sotvae_plus_small"] |= {"batch_size": 64, "comments_per_context": 1, "max_update": 5000}
RECIPES["sotvae_plus_tiny"]["kl_floor"] = 1.5
