"""How SARN and its baselines train, at each size: the same for all, so that they compare."""

from typing import Any

_ALL = {"clip_norm": 10.0, "lr_scheduler": "fixed"}
_QUICK = _ALL | {"lr_scheduler": "inverse_sqrt", "adam_betas": "(0.9, 0.98)"}

# By the suffix of the architecture's name.
REPLY_RECIPES: dict[str, dict[str, Any]] = {
    "": _ALL | {"batch_size": 20, "lr": [1e-4], "kl_warmup_updates": 60_000, "max_epoch": 20},
    "_small": _QUICK
    | {
        "batch_size": 64,
        "lr": [4e-3],
        "lr_scheduler": "linear_decay",
        "kl_warmup_updates": 300,
        "kl_floor": 6.0,  # about the paper's KL at each level; so short a run would leave none
        "max_context_tokens": 50,  # reading 100 would take as long as all the rest
        "context_dropout": 0.1,  # so that it ranks by pmi
        "max_update": 2000,
        "save_interval_updates": 1000,
        "stop_time_hours": 0.325,  # so that a slow machine, too, ends within 20 minutes
    },
    "_tiny": _QUICK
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
