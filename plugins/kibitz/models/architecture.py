"""Named architectures: a model's sizes, with the training flags that suit them."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from fairseq.models import register_model_architecture

RECIPES: dict[str, dict[str, Any]] = {}

_HOUSEKEEPING: dict[str, Any] = {
    "optimizer": "fused_adam",
    "num_workers": 0,  # a batch is a few slices of a memory map; a worker would only take a core
    "eval_limit": 2000,
    "fixed_validation_seed": 1,
    "save_interval_updates": 500,
    "keep_interval_updates": 1,
    "keep_last_epochs": 1,
    "log_format": "simple",
}
# For an architecture of fairseq's on one of our tasks.
STOCK_RECIPE = _HOUSEKEEPING | {"batch_size": 64, "lr": [3e-4], "max_epoch": 20}


def register_architecture(
    model: str, name: str, *, sizes: Mapping[str, Any], recipe: Mapping[str, Any]
) -> None:
    """Offer `--arch name`. Both mappings are by flag, and any flag that the user gives wins."""
    RECIPES[name] = _HOUSEKEEPING | {"criterion": "elbo"} | dict(recipe)

    def apply_sizes(args: Namespace) -> None:
        for flag, value in sizes.items():
            if not hasattr(args, flag):
                setattr(args, flag, value)

    if name != model:  # fairseq has registered that one, with the config's defaults
        register_model_architecture(model, name)(apply_sizes)
