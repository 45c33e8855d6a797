from kibitz.models.architecture import RECIPES
from kibitz.models.sizes import register_sizes
from kibitz.models.sotvae import network  # noqa: F401  (a model registers before its sizes)

register_sizes(
    "sotvae",
    recipe={"kl_weight": 2.0, "sentiment_weight": 0.3, "kl_floor": 8.0},
    small={"coattention_layers": 1, "predictor_dim": 128, "latent_dim": 32},
    tiny={"coattention_layers": 1, "predictor_dim": 32, "latent_dim": 8},
)
RECIPES["sotvae_tiny"]["kl_floor"] = 1.5
