"""This package reads videos and images: a feature vector for each picture, and what is said."""

from kibitz.media.encoders import FrameEncoder, load_encoder
from kibitz.media.frames import (
    image_features,
    read_features,
    video_features,
    video_pictures,
    video_seconds,
)
from kibitz.media.scenes import as_jpeg
from kibitz.media.speech import NoSpeech, video_speech
from kibitz.media.subtitles import Line, read_subtitles, write_subtitles

__all__ = [
    "FrameEncoder",
    "Line",
    "NoSpeech",
    "as_jpeg",
    "image_features",
    "load_encoder",
    "read_features",
    "read_subtitles",
    "video_features",
    "video_pictures",
    "video_seconds",
    "video_speech",
    "write_subtitles",
]
