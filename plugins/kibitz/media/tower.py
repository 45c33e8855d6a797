"""This module makes a frame encoder of the part of a vision-language model that sees.

A picture's features are the vectors that the language model reads in its place, end to end.
"""

from typing import Any

import numpy as np
from PIL import Image

from kibitz.errors import InputError
from kibitz.media.fingerprints import fingerprint_of, wave_picture

_SIDE = 512  # every picture is squeezed to one square, so that each takes as many tokens
# A model that asks for more than these has positions or an attention of its own for a picture.
_PICTURE_INPUTS = {"pixel_values", "pixel_attention_mask"}
_TEXT_INPUTS = {"input_ids", "attention_mask"}
_SAMPLED_VALUES = 64  # of each weight, for the fingerprint


def is_vision_language(config: Any) -> bool:
    """Tell such a model by its config. One that also opens for text alone is used for that."""
    from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING

    kind = type(config)
    return kind in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and kind not in MODEL_FOR_CAUSAL_LM_MAPPING


def load_processor(name: str, revision: str | None = None) -> Any:
    """Return the model's processor. Refuse a model that does not read a picture as it does text."""
    from transformers import AutoProcessor

    try:
        processor = AutoProcessor.from_pretrained(name, revision=revision, trust_remote_code=False)
        processor.image_processor.do_image_splitting = False  # each tile would cost a whole look
        if others := set(request(processor, "", 1)) - _PICTURE_INPUTS - _TEXT_INPUTS:
            raise ValueError(f"it needs {min(others)} beside a picture's tokens")
    except Exception as error:  # each underlying library raises its own type
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        problem = f"is a vision-language model of a kind that Kibitz cannot use ({reason})"
        raise InputError(name, f"{problem}; choose one like SmolVLM or LLaVA 1.5") from error
    return processor


def request(processor: Any, text: str, pictures: int, shown: Image.Image | None = None) -> Any:
    """Return the inputs for a chat in which a user shows pictures, by default blank, and speaks."""
    square = shown.resize((_SIDE, _SIDE)) if shown else Image.new("RGB", (_SIDE, _SIDE))
    picture = {"type": "image", "image": square}
    chat = [{"role": "user", "content": [*[picture] * pictures, {"type": "text", "text": text}]}]
    return processor.apply_chat_template(
        chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )


class VisionTower:
    """This frame encoder is a vision-language model without its language model."""

    side: int | None = None

    def __init__(self, name: str) -> None:
        import torch
        from transformers import AutoModelForImageTextToText

        self.name, self._processor = name, load_processor(name)
        model, report = AutoModelForImageTextToText.from_pretrained(
            name, trust_remote_code=False, weights_only=True, output_loading_info=True
        )
        if missing := report["missing_keys"]:
            raise ValueError(f"its files lack weights such as {min(missing)}")
        tokens = request(self._processor, "", 1)["input_ids"] == model.config.image_token_id
        self.width = int(tokens.sum()) * model.get_input_embeddings().embedding_dim
        unused = (model.get_decoder(), model.get_output_embeddings())
        for path in [path for path, module in model.named_modules() if module in unused]:
            model.set_submodule(path, torch.nn.Identity())
        self._model = model.float().eval().to("cuda" if torch.cuda.is_available() else "cpu")
        self.fingerprint = fingerprint_of(self._sample(wave_picture(_SIDE)))

    def _sample(self, picture: np.ndarray) -> np.ndarray:
        """Return a few values of each weight, and of a prepared picture. That takes no look."""
        weights = (weight for _, weight in sorted(self._model.named_parameters()))
        parts = []
        for tensor in (self._inputs(picture)["pixel_values"], *weights):
            places = np.linspace(0, tensor.numel() - 1, _SAMPLED_VALUES).astype(int)
            values = tensor.detach().flatten()[places].cpu().numpy()
            parts.append(values / (np.linalg.norm(values) or 1))
        return np.concatenate(parts)

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        import torch

        with torch.inference_mode():
            seen = [self._model.get_image_features(**self._inputs(each)) for each in pictures]
        return np.stack([each.pooler_output[0].flatten().cpu().numpy() for each in seen])

    def _inputs(self, picture: np.ndarray) -> dict[str, Any]:
        square = Image.fromarray(picture).resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)
        inputs = self._processor.image_processor([square], return_tensors="pt")
        return {name: inputs[name].to(self._model.device) for name in _PICTURE_INPUTS & set(inputs)}
