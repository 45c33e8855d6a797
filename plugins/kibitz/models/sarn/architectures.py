from typing import Any

from kibitz.models.architecture import register_architecture
from kibitz.models.reply_recipes import REPLY_RECIPES
from kibitz.models.sarn import network  # noqa: F401  (a model registers before its sizes)

_SIZES: dict[str, dict[str, Any]] = {
    "": {},
    "_small": {
        "embed_dim": 96,
        "hidden_dim": 160,
        "attention_dim": 64,
        "latent_dim": 32,
        "mlp_dim": 128,
        "auxiliary_dim": 32,
        "init_std": 0.0,
        "dropout": 0.1,
    },
    "_tiny": {
        "embed_dim": 24,
        "hidden_dim": 32,
        "attention_dim": 16,
        "latent_dim": 8,
        "mlp_dim": 32,
        "auxiliary_dim": 16,
        "init_std": 0.0,
    },
}

for name, levels in {"sarn": "both", "vrnn": "word", "cvrnn": "discourse"}.items():
    for size, sizes in _SIZES.items():
        register_architecture(
            "sarn", name + size, sizes=sizes | {"latent_levels": levels}, recipe=REPLY_RECIPES[size]
        )
