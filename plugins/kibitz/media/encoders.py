"""This module holds the frame encoders, which turn pictures into feature vectors."""

from pathlib import Path
from typing import Protocol

import numpy as np

from kibitz.errors import KibitzError, import_extra

DEFAULT_ENCODER = "microsoft/resnet-50"


class FrameEncoder(Protocol):
    """A FrameEncoder turns video frames and images into the features that a model reads."""

    name: str  # what `load_encoder` takes to build it again
    revision: str  # a fingerprint of the weights, for the cache
    side: int  # the width and height, in pixels, of the pictures that it takes

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        """Turn uint8 RGB pictures, [frames, side, side, 3], into [frames, features]."""


def load_encoder(name: str) -> FrameEncoder:
    """Return the encoder called `pixels`, or load a ResNet by its hub name or folder."""
    return PixelEncoder() if name == PixelEncoder.name else ResNetEncoder(name)


class PixelEncoder:
    """This encoder keeps colour and rough layout as 8 by 8 pixels, and needs no download."""

    name = "pixels"
    revision = ""
    side = 8

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        return pictures.reshape(len(pictures), -1) / 127.5 - 1


class ResNetEncoder:
    """This encoder returns the pooled last layer of a Hugging Face ResNet (So-TVAE's Eq. 1)."""

    side = 224
    _IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
    _IMAGENET_STD = np.array([0.229, 0.224, 0.225], dtype=np.float32)

    def __init__(self, name: str) -> None:
        import torch

        transformers = import_extra("transformers", "hub")
        transformers.logging.set_verbosity_error()  # it would list the unused classifier head
        transformers.logging.disable_progress_bar()
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        try:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            if config.model_type != "resnet":
                raise KibitzError(f"frame encoder {name} is a {config.model_type}, not a ResNet")
            model = transformers.ResNetModel.from_pretrained(name, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise KibitzError(
                f"frame encoder {name} is not 'pixels', nor a ResNet with safetensors weights in "
                f"a folder or on a hub that can be reached: {str(error).splitlines()[0]}"
            ) from error
        self.revision = repr(next(model.parameters()).detach().double().sum().item())
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model = model.eval().to(self._device, memory_format=torch.channels_last)

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        import torch

        pixels = (pictures.astype(np.float32) / 255 - self._IMAGENET_MEAN) / self._IMAGENET_STD
        with torch.inference_mode():
            output = self._model(torch.from_numpy(pixels).permute(0, 3, 1, 2).to(self._device))
        return output.pooler_output.flatten(1).cpu().numpy()
