"""This module holds the frame encoders, which turn pictures into feature vectors."""

import re
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image

from kibitz.errors import KibitzError, import_extra, install_command
from kibitz.media.fingerprints import fingerprint_of, wave_picture
from kibitz.media.tower import VisionTower, is_vision_language

DEFAULT_ENCODER = "microsoft/resnet-50"
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], dtype=np.float32)
_UNUSED_WEIGHTS = re.compile(r"pooler\.|mask_token|num_batches_tracked")
_MAX_ASPECT_RATIO = 64  # enlarging the short side of a thinner picture could fill the memory


class FrameEncoder(Protocol):
    """A FrameEncoder turns video frames and images into the features that a model reads."""

    name: str  # what `load_encoder` takes to build it again
    width: int  # the number of features of a picture
    side: int | None  # pictures must be squeezed to this square first; None takes any size
    fingerprint: tuple[float, ...]  # tells it from other encoders, wherever it is stored

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        """Turn uint8 RGB pictures, [frames, height, width, 3], into [frames, features]."""


def load_encoder(name: str, squeeze_resnet: bool = False) -> FrameEncoder:
    """Return the encoder called `pixels`, or load an image model by its hub name or folder.

    With `squeeze_resnet`, a ResNet sees the whole picture as a square, not its own crop.
    """
    if name == PixelEncoder.name:
        return PixelEncoder()
    transformers = import_extra("transformers", "hub")
    transformers.logging.set_verbosity_error()  # it would list the unused classifier head
    transformers.logging.disable_progress_bar()
    try:
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if is_vision_language(config):
            return VisionTower(name)
        return PretrainedEncoder(name, config, squeeze_resnet)
    except KibitzError:
        raise
    except Exception as error:  # each underlying library raises its own type for a bad file
        reason = str(error).strip().partition("\n")[0].partition(". ")[0]
        if isinstance(error, ImportError) or "torchvision" in str(error):
            raise KibitzError(
                f"frame encoder {name} needs timm, or a torchvision that fits your torch "
                f"({reason}); in a clone of Kibitz, run: {install_command('timm')}"
            ) from error
        raise KibitzError(
            f"frame encoder {name} is not 'pixels', nor an image model in a folder or on a hub "
            f"that can be reached, such as facebook/dinov2-small or timm/resnet18.a1_in1k: {reason}"
        ) from error


class PixelEncoder:
    """This encoder keeps colour and rough layout as 8 by 8 pixels, and needs no download."""

    name = "pixels"
    width = 192
    side: int | None = 8
    fingerprint: tuple[float, ...] = ()

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        return pictures.reshape(len(pictures), -1) / 127.5 - 1


class PretrainedEncoder:
    """This encoder returns an image model's summary of a picture (So-TVAE's Eq. 1).

    transformers loads its own models and, through its wrapper, timm's.
    """

    def __init__(self, name: str, config: Any, squeeze_resnet: bool) -> None:
        import torch
        from transformers import AutoImageProcessor, AutoModel

        self.name, folder = name, Path(name)
        config.mask_ratio = 0.0  # a masked autoencoder would hide patches at random
        if timm_arguments := getattr(config, "model_args", None):
            timm_arguments.pop("num_classes", None)  # timm saves it, and the wrapper gives its own
        model, report = AutoModel.from_pretrained(
            name,
            config=config,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
        )
        if missing := sorted(k for k in report["missing_keys"] if not _UNUSED_WEIGHTS.search(k)):
            raise ValueError(f"its files lack weights such as {missing[0]}")
        # A classifier's files hold no pooler, so transformers has made one at random.
        self._has_pooler = not any("pooler." in key for key in report["missing_keys"])
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model = model.float().eval().to(self._device)

        is_bare = folder.is_dir() and not (folder / "preprocessor_config.json").exists()
        self.side: int | None = None
        if config.model_type == "resnet" and (squeeze_resnet or is_bare):
            self.side = 224
        else:  # Pillow's backend gives the same pixels whether or not torchvision is installed.
            self._processor = AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False, backend="pil"
            )

        # The fingerprint is a few sums of a test card's features. Unlike a hash of the files, it
        # covers the preprocessing, and survives saving the model in another format.
        features = self.encode(wave_picture(self.side)[None])[0]
        self.width, self.fingerprint = len(features), fingerprint_of(features)

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        import torch

        inputs = {key: value.to(self._device) for key, value in self._inputs(pictures).items()}
        with torch.inference_mode():  # CLIP and SigLIP also have a text tower, which is not run
            output = getattr(self._model, "get_image_features", self._model)(**inputs)
        if not self._has_pooler:
            features = output.last_hidden_state[:, 0]  # the class token
        elif (pooled := output.get("pooler_output")) is not None:
            features = pooled.flatten(1)
        else:  # [batch, patches, width], or [batch, width, rows, columns]
            states = output.last_hidden_state
            features = states.mean(1 if states.ndim == 3 else (2, 3))
        return features.cpu().numpy()

    def _inputs(self, pictures: np.ndarray) -> Any:
        import torch

        if self.side:
            pixels = (pictures.astype(np.float32) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
            return {"pixel_values": torch.from_numpy(pixels).permute(0, 3, 1, 2)}
        longest = _MAX_ASPECT_RATIO * min(pictures.shape[1:3])
        top, left = (max(0, (size - longest) // 2) for size in pictures.shape[1:3])
        middles = pictures[:, top : top + longest, left : left + longest]
        return self._processor(list(map(Image.fromarray, middles)), return_tensors="pt")
