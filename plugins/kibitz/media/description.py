"""This module has a vision-language model say in one sentence what a picture shows."""

import io
from functools import lru_cache
from typing import Any

from PIL import Image

from kibitz.errors import InputError, import_extra
from kibitz.hub import fetch_weights
from kibitz.media.tower import load_processor, request
from kibitz.process import host_left_alone

_QUESTION = "Describe this picture in one short sentence."
_MOST_TOKENS = 24


@lru_cache(256)  # a scene's moments all have the same file
def describe(jpeg: bytes, name: str, revision: str | None = None) -> str:
    """Return what the model `name` sees in a JPEG file, in English."""
    model, processor = _load(name, revision)
    inputs = request(processor, _QUESTION, 1, Image.open(io.BytesIO(jpeg))).to(model.device)
    tokens = model.generate(**inputs, max_new_tokens=_MOST_TOKENS, do_sample=False)
    text = processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    return " ".join(text.split()).partition(". ")[0]


@lru_cache(1)
@host_left_alone()
def _load(name: str, revision: str | None) -> tuple[Any, Any]:
    import torch

    loader = import_extra("transformers", "starter").AutoModelForImageTextToText
    fetch_weights(name, revision)
    try:
        model = loader.from_pretrained(
            name, revision=revision, trust_remote_code=False, weights_only=True, dtype=torch.float32
        )
    except OSError as error:
        problem = "is needed to look at pictures, but is not in the cache and cannot be downloaded"
        raise InputError(name, problem) from error
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return model.eval().to(device), load_processor(name, revision)
