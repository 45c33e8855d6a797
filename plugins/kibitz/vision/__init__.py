"""Video to one feature vector a second, and an image to one."""

from kibitz.vision.encoders import DEFAULT_ENCODER, FrameEncoder, load_encoder
from kibitz.vision.features import default_cache, image_features, video_features
from kibitz.vision.frames import VIDEO_SUFFIXES

__all__ = [
    "DEFAULT_ENCODER",
    "VIDEO_SUFFIXES",
    "FrameEncoder",
    "default_cache",
    "image_features",
    "load_encoder",
    "video_features",
]
