"""This module takes the paths of the trainer's machine out of a checkpoint's settings.

A setting is judged by its name. A slash in its value proves nothing, since a hub name has one too.
"""

import os.path
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# These flags of fairseq's and of Kibitz's name a place that only training reads or writes.
_PLACES = frozenset(
    """
    data user_dir save_dir restore_file continue_once finetune_from_model ema_seed_model log_file
    tensorboard_logdir aim_repo wandb_project plasma_path quantization_config_path path results_path
    lm_path distributed_init_method encoder_embed_path decoder_embed_path pretrained_checkpoint
    pretrained_xlm_checkpoint block_words mmi_model bpe_codes sentencepiece_model gpt2_encoder_json
    gpt2_vocab_bpe
    """.split()  # noqa: SIM905
)
_PATH_ENDINGS = ("_path", "_file", "_dir", "_logdir")  # of a third party's settings


def is_path(name: str, value: Any) -> bool:
    """Tell whether a setting names a place on the trainer's machine."""
    if not isinstance(value, str):
        return False
    if name in _PLACES or not name.endswith(_PATH_ENDINGS):
        return name in _PLACES
    looks_local = Path(value).is_absolute() or value.startswith((".", "~"))
    return looks_local or os.path.exists(value)  # noqa: PTH110 (Path raises on a long value)


def without_paths(settings: Any) -> Any:
    """Return a copy of a dict or a Namespace of settings, with its paths unset."""
    if isinstance(settings, Namespace):
        values = vars(settings)
        return Namespace(**{k: None if is_path(k, v) else v for k, v in values.items()})
    if not isinstance(settings, dict):
        return settings
    # fairseq overrides only keys that exist, and needs a string for `data`. A third party's
    # setting may not take None, so it goes, and its default applies.
    return {
        name: ("" if name == "data" else None) if is_path(name, value) else without_paths(value)
        for name, value in settings.items()
        if name in _PLACES or not is_path(name, value)
    }


def config_without_paths(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return a whole run's config without paths, and so without the log files of Hydra's."""
    return without_paths({k: v for k, v in config.items() if k != "job_logging_cfg"})
