"""This module registers architectures: a model's sizes, and its recipe of default flags."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from fairseq.models import ARCH_MODEL_REGISTRY, MODEL_REGISTRY, register_model_architecture

RECIPES: dict[str, dict[str, Any]] = {}
# Whoever sets one flag of a group drops a recipe's others, which would overrule it.
COMPETING_FLAGS = (("max_epoch", "max_update", "stop_time_hours"), ("batch_size", "max_tokens"))

_COMMON_FLAGS: dict[str, Any] = {
    "optimizer": "fused_adam",
    "num_workers": 0,  # a batch is a few slices of a memory map; on a CPU, a worker takes a core
    "eval_limit": 2000,
    "fixed_validation_seed": 1,
    "save_interval_updates": 500,
    "keep_interval_updates": 1,
    "keep_last_epochs": 1,
    "log_format": "simple",
}
# This recipe is for one of fairseq's own ("stock") architectures on one of our tasks.
STOCK_RECIPE = _COMMON_FLAGS | {"batch_size": 64, "lr": [3e-4], "max_epoch": 20}

# The papers' sizes are for a GPU, which would otherwise wait for its data and for validation.
_GPU_RUN = {"num_workers": 2, "save_interval_updates": 5000}
_LIGHT = {"dropout": 0.0, "frame_dropout": 0.1, "encoder_layers": 1}
_SHORT_RUN = {"lr_scheduler": "inverse_sqrt", "adam_betas": "(0.9, 0.98)", "clip_norm": 25.0}
_ALL_REPLIES = {"clip_norm": 10.0, "lr_scheduler": "fixed"}
_SHORT_REPLY_RUN = _ALL_REPLIES | {"lr_scheduler": "inverse_sqrt", "adam_betas": "(0.9, 0.98)"}

# The keys of the next three tables are the suffixes of an architecture's name.
_SIZES: dict[str, dict[str, Any]] = {
    "": {},
    "_small": _LIGHT
    | {"embed_dim": 128, "ffn_dim": 384, "attention_heads": 4, "decoder_layers": 2}
    | {"sampled_words": 500},
    "_tiny": _LIGHT | {"embed_dim": 48, "ffn_dim": 96, "attention_heads": 2, "decoder_layers": 1},
}
VIDEO_RECIPES: dict[str, dict[str, Any]] = {
    "": _GPU_RUN
    | {
        "batch_size": 128,
        "lr": [1e-4],
        "lr_scheduler": "step_decay",
        "max_epoch": 20,
        "log_interval": 10,
    },
    "_small": _SHORT_RUN
    | {
        "batch_size": 128,
        "comments_per_context": 4,
        "lr": [3e-3],
        "lr_scheduler": "linear_decay",
        "context_dropout": 0.1,  # so that it ranks by pmi
        "max_update": 10_000,
        "save_interval_updates": 1000,
    },
    "_tiny": _SHORT_RUN
    | {
        "batch_size": 32,
        "lr": [8e-3],
        "warmup_updates": 100,
        "max_update": 800,
        "precision": "fp32",
    },
}
REPLY_RECIPES: dict[str, dict[str, Any]] = {
    "": _ALL_REPLIES
    | _GPU_RUN
    | {"batch_size": 20, "lr": [1e-4], "kl_warmup_updates": 60_000, "max_epoch": 20},
    "_small": _SHORT_REPLY_RUN
    | {
        "batch_size": 64,
        "comments_per_context": 4,
        "lr": [4e-3],
        "lr_scheduler": "linear_decay",
        "kl_warmup_updates": 300,
        "kl_floor": 6.0,  # about the paper's KL at each level; so short a run would leave none
        "max_context_tokens": 50,  # reading 100 would take as long as all the rest
        "context_dropout": 0.1,  # so that it ranks by pmi
        "max_update": 6000,
        "save_interval_updates": 1000,
    },
    "_tiny": _SHORT_REPLY_RUN
    | {
        "batch_size": 32,
        "lr": [1.5e-2],
        "warmup_updates": 100,
        "kl_warmup_updates": 300,
        "kl_floor": 1.5,
        "max_update": 500,
        "precision": "fp32",
    },
}


def recipe_of(arch: str) -> dict[str, Any] | None:
    """Return an architecture's recipe, also if it was registered with fairseq's functions alone."""
    return RECIPES.get(arch) or _inherited_recipe(ARCH_MODEL_REGISTRY.get(arch, object), arch)


def _inherited_recipe(model: type, arch: str) -> dict[str, Any] | None:
    """Return the recipe of the nearest class that has one, for the size that `arch` ends in."""
    for parent in model.__mro__:
        names = [name for name in RECIPES if ARCH_MODEL_REGISTRY.get(name) is parent]
        alike = [name for name in names if _size(name) == _size(arch)]
        if alike or (names and parent is not model):  # a model's sizes owe nothing to each other
            return RECIPES[(alike or names)[0]]
    return None


def _size(arch: str) -> str:
    return max((suffix for suffix in _SIZES if arch.endswith(suffix)), key=len)


def register_architecture(
    model: str, name: str, *, sizes: Mapping[str, Any], recipe: Mapping[str, Any]
) -> None:
    """Offer `--arch name`. Both mappings give default flags, which the user can override.

    `recipe` adds to the recipe of the model that this one extends.
    """
    dropped = {flag for group in COMPETING_FLAGS if recipe.keys() & group for flag in group}
    inherited = _inherited_recipe(MODEL_REGISTRY[model], name) or {}
    kept = {flag: value for flag, value in inherited.items() if flag not in dropped}
    RECIPES[name] = _COMMON_FLAGS | {"criterion": "elbo"} | kept | dict(recipe)

    def apply_sizes(args: Namespace) -> None:
        for flag, value in sizes.items():
            if not hasattr(args, flag):
                setattr(args, flag, value)

    if name != model:  # fairseq has registered that one, with the config's defaults
        register_model_architecture(model, name)(apply_sizes)


def register_sizes(model: str, recipe: dict[str, Any] | None = None, **own: dict[str, Any]) -> None:
    """Offer `model`, `model_small` and `model_tiny`. `own` adds to the `small` and `tiny` sizes."""
    for suffix, sizes in _SIZES.items():
        register_architecture(
            model,
            model + suffix,
            sizes=sizes | own.get(suffix.removeprefix("_"), {}),
            recipe=VIDEO_RECIPES[suffix] | (recipe or {}),
        )
