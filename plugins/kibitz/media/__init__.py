"""This package turns a video into one feature vector a second, and an image into one vector."""

from kibitz.media.encoders import DEFAULT_ENCODER, FrameEncoder, load_encoder
from kibitz.media.frames import VIDEO_SUFFIXES, default_cache, image_features, video_features

__all__ = [
    "DEFAULT_ENCODER",
    "VIDEO_SUFFIXES",
    "FrameEncoder",
    "default_cache",
    "image_features",
    "load_encoder",
    "video_features",
]
