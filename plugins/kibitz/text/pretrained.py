"""This module loads a Hugging Face text model, without running any code that comes with it."""

from collections.abc import Collection
from typing import Any

from kibitz.errors import InputError, import_extra


def load_pretrained(source: str, auto_class: str, kind: str) -> tuple[Any, Any, Collection[str]]:
    """Return the tokenizer, the model, and the names of missing weights (initialised at random)."""
    transformers = import_extra("transformers", "hub")
    import torch

    try:
        model, report = getattr(transformers, auto_class).from_pretrained(
            source, trust_remote_code=False, weights_only=True, output_loading_info=True
        )
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except Exception as error:  # each underlying library raises its own type for a bad file
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        raise InputError(
            source, f"is not a folder or Hugging Face name of a usable text {kind} ({reason})"
        ) from error
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise InputError(source, "has no tokenizer; save it in the model's folder")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return tokenizer, model.float().eval().to(device), report["missing_keys"]
