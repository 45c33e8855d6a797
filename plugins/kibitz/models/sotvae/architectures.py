from kibitz.models.architecture import register_architecture
from kibitz.models.sotvae import network  # noqa: F401  (a model registers before its sizes)

_LOSS = {"kl_weight": 2.0, "sentiment_weight": 0.3, "kl_floor": 8.0}
_QUICK = {"lr_scheduler": "inverse_sqrt", "adam_betas": "(0.9, 0.98)", "clip_norm": 25.0}

register_architecture(
    "sotvae",
    "sotvae",
    sizes={},
    recipe=_LOSS
    | {
        "batch_size": 128,
        "lr": [1e-4],
        "lr_scheduler": "step_decay",
        "max_epoch": 20,
        "save_interval_updates": 100,
        "log_interval": 10,
    },
)

register_architecture(
    "sotvae",
    "sotvae_small",
    sizes={
        "embed_dim": 128,
        "ffn_dim": 384,
        "attention_heads": 4,
        "decoder_layers": 2,
        "coattention_layers": 1,
        "predictor_dim": 128,
        "latent_dim": 32,
        "dropout": 0.0,
        "frame_dropout": 0.1,
    },
    recipe=_LOSS
    | _QUICK
    | {
        "batch_size": 64,
        "lr": [3e-3],
        "warmup_updates": 400,
        "max_epoch": 30,
        "stop_time_hours": 0.49,  # with the last validation and checkpoint, half an hour
    },
)

register_architecture(
    "sotvae",
    "sotvae_tiny",
    sizes={
        "embed_dim": 48,
        "ffn_dim": 96,
        "attention_heads": 2,
        "decoder_layers": 1,
        "coattention_layers": 1,
        "predictor_dim": 32,
        "latent_dim": 8,
        "dropout": 0.0,
        "frame_dropout": 0.1,
    },
    recipe=_LOSS
    | _QUICK
    | {"batch_size": 32, "lr": [8e-3], "warmup_updates": 100, "max_update": 800, "kl_floor": 1.5},
)
