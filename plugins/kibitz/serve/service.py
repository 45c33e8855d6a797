"""This module holds what the routes share: the model, its worker, and its frame encoder."""

import base64
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, cast

import numpy as np
from fastapi import Depends
from starlette.requests import HTTPConnection

from kibitz.errors import InputError, KibitzError
from kibitz.inference import Commenter, Replier
from kibitz.inference.front import Front
from kibitz.media import FrameEncoder, as_jpeg
from kibitz.media.pictures import decode_picture
from kibitz.media.scenes import Scenes
from kibitz.media.tower import VisionTower
from kibitz.pipeline import Prompt
from kibitz.serve.schemas import Moment, Style
from kibitz.serve.worker import Worker

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Service:
    """A Service gives each route the loaded model and the server's settings."""

    model: Front
    worker: Worker
    featurizer: "FrameFeaturizer"
    fixed_options: dict[str, Any]
    has_token: bool

    @property
    def commenter(self) -> Commenter:
        if self.model.abilities.posts:
            raise KibitzError("this model replies to posts; use POST /v1/replies")
        return cast(Commenter, self.model)

    @property
    def replier(self) -> Replier:
        if not self.model.abilities.posts:
            raise KibitzError("this model comments on videos; use POST /v1/comments")
        return cast(Replier, self.model)

    def options(self, style: Style) -> dict[str, Any]:
        """Return a request's options. Those that the server was started with come first."""
        return style.options() | self.fixed_options

    def warnings(self, prompt: Prompt) -> list[str]:
        """Say what the model cannot use of a prompt. This tokenizes, so the worker calls it."""
        return self.model.ignored_options(prompt.options) + self.text_warnings(prompt)

    def text_warnings(self, prompt: Prompt) -> list[str]:
        abilities, context = self.model.abilities, prompt.context
        texts = context.texts[-max(abilities.comments, 1) :]
        return self.model.text_warnings(texts, context.speech[-abilities.speech_lines :])

    def inputs(self, moment: Moment) -> dict[str, Any]:
        """Return a moment as the arguments of `Commenter.prompt`. This may encode pictures."""
        frames = self.featurizer.features(moment.frames) if self.featurizer.max_frames else None
        texts = moment.model_dump(include={"context", "ages", "speech", "speech_ages"})
        return texts | {"frames": frames}


async def _service(connection: HTTPConnection) -> Service:
    return connection.app.state.service


ServiceDependency = Annotated[Service, Depends(_service)]


class FrameFeaturizer:
    """A FrameFeaturizer turns a request's pictures into the features that the model reads."""

    def __init__(self, model: Front, frame_encoder: str | None = None) -> None:
        self.max_frames, self._width = model.abilities.pictures, model.abilities.picture_features
        self.encoder: FrameEncoder | None = None
        self.takes_jpeg = model.abilities.takes_jpeg
        try:
            if self.max_frames and not self.takes_jpeg:
                self.encoder = model.pipeline.model.frame_encoder(frame_encoder)
        except KibitzError as error:
            if frame_encoder:
                raise
            logger.warning("Serving without pictures: %s", error)

    def features(self, frames: Sequence[str | list[float]] | None) -> np.ndarray | None:
        """Return [frames, features], or None if there are no frames."""
        if not frames:
            return None
        if not self.max_frames:
            raise KibitzError("this model was trained without images; leave them out")
        if self.takes_jpeg:
            pictures = (_decode(x, None, f"picture {at}") for at, x in enumerate(frames, 1))
            return np.array(list(map(as_jpeg, pictures)), object)
        rows = [
            self._encode(frame, f"picture {number}") if isinstance(frame, str) else frame
            for number, frame in enumerate(frames, 1)
        ]
        if any(len(row) != self._width for row in rows):
            raise KibitzError(f"the model takes {self._width} features a frame")
        return np.array(rows, np.float16)

    def repeats_scene(self, frame: str | list[float], scenes: Scenes, second: int) -> bool:
        """Tell whether a stream's frame can go without a look, where a look takes seconds."""
        if not (
            isinstance(frame, str) and (self.takes_jpeg or isinstance(self.encoder, VisionTower))
        ):
            return False
        return not scenes.begins(second, _decode(frame, None, "picture 1"))

    def _encode(self, picture: str, name: str) -> np.ndarray:
        if self.encoder is None:
            raise KibitzError(
                f"this server has no frame encoder; send {self._width} features a frame, or none"
            )
        return self.encoder.encode(_decode(picture, self.encoder.side, name)[None])[0]


def _decode(picture: Any, side: int | None, name: str) -> np.ndarray:
    try:
        content = base64.b64decode(picture.rpartition(",")[2])  # with or without `data:...,`
    except (ValueError, AttributeError) as error:
        raise InputError(name, "must be a whole JPEG, PNG or WebP file, in base64") from error
    return decode_picture(content, side, name)
