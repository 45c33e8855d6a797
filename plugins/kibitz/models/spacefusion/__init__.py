"""SpaceFusion, a baseline of SARN's paper: posts and comments in one space, under one decoder."""

from kibitz.models.architecture import register_architecture
from kibitz.models.reply_recipes import REPLY_RECIPES
from kibitz.models.spacefusion.network import SpaceFusion, SpaceFusionConfig

__all__ = ["SpaceFusion", "SpaceFusionConfig"]

_SIZES: dict[str, dict[str, float]] = {
    "": {},
    "_small": {"embed_dim": 96, "hidden_dim": 160, "dropout": 0.1},
    "_tiny": {"embed_dim": 24, "hidden_dim": 32, "latent_dim": 32},
}

for size, sizes in _SIZES.items():
    recipe = REPLY_RECIPES[size] | {"criterion": "fusion"}
    register_architecture("spacefusion", "spacefusion" + size, sizes=sizes, recipe=recipe)
