"""This module downloads a model's weights in plain sight. Commands hide the hub's own bars."""

import errno
import logging
from pathlib import Path

from tqdm import tqdm

logger = logging.getLogger(__name__)

_FILE = "model.safetensors"


def is_at_hand(name: str, revision: str | None = None) -> bool:
    """Tell whether a model is a folder, or has its one file of weights in the cache."""
    from huggingface_hub import try_to_load_from_cache

    return Path(name).is_dir() or isinstance(
        try_to_load_from_cache(name, _FILE, None, revision), str
    )


def fetch_weights(name: str, revision: str | None = None) -> bool:
    """Download the weights unless they are at hand, and tell whether that worked."""
    from huggingface_hub import hf_hub_download

    try:
        if not is_at_hand(name, revision):
            logger.info("Downloading %s, for the first use only.", name)
            hf_hub_download(name, _FILE, revision=revision, tqdm_class=tqdm)
    except Exception as error:  # the hub's client and its HTTP library each raise their own types
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EACCES):
            raise
        return False
    return True
