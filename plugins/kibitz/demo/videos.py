"""This module writes toy videos with comments. Each model input decides one part of a comment.

A coloured ball crosses the screen, and only the frames show its current colour. All viewers of a
video address one streamer, whose name is only in the context. The comment's opinion follows its
sentiment label. The opinion's wording is random, so the latent variable must carry it.
"""

import random
from pathlib import Path
from typing import Any

import av
import numpy as np

from kibitz.formats import Comment, write_comments

COLOURS = {
    "red": (230, 40, 40),
    "green": (40, 200, 60),
    "blue": (50, 80, 240),
    "yellow": (240, 220, 40),
}
STREAMERS = ("fox", "owl", "panda", "otter")
VERDICTS = {
    "negative": ("is awful", "bores me", "looks ugly", "was a mistake", "hurts my eyes"),
    "neutral": ("is round", "moves along", "is on screen", "rolls by", "came back"),
    "positive": ("is great", "made my day", "looks lovely", "is the best", "cheers me up"),
}
SECONDS = 60
_VIDEOS = {"train": 32, "valid": 4, "test": 4}
_SIDE, _FPS, _RADIUS = 64, 4, 20
_FAST_ENCODING = {"deadline": "realtime", "cpu-used": "8", "crf": "10"}


def write_corpus(folder: Path, seed: int = 1) -> dict[str, list[str]]:
    """Write `folder/comments` and `folder/videos`; return each video's colour in each second."""
    rng = random.Random(seed)
    colours_by_video = {}
    for split, videos in _VIDEOS.items():
        for number in range(videos):
            name = f"{split}/{split}-{number:02}"
            colours = colours_by_video[name] = _ball_colours(rng)
            write_video(folder / "videos" / f"{name}.mp4", colours)
            comments = _comments(rng, STREAMERS[number % len(STREAMERS)], colours)
            write_comments(folder / "comments" / f"{name}.jsonl", comments)
    return colours_by_video


def _ball_colours(rng: random.Random) -> list[str]:
    """Return the ball's colour in each second."""
    colours: list[str] = []
    while len(colours) < SECONDS:
        colours += [rng.choice(list(COLOURS))] * rng.randint(1, 3)
    return colours[:SECONDS]


def _comments(rng: random.Random, streamer: str, colours: list[str]) -> list[Comment]:
    comments = []
    for time in sorted(rng.randrange(SECONDS * 10) / 10 for _ in range(2 * SECONDS)):
        sentiment = rng.choice(list(VERDICTS))
        text = f"{streamer} your {colours[int(time)]} ball {rng.choice(VERDICTS[sentiment])}"
        comments.append(Comment(time, text, sentiment))
    return comments


def write_video(path: Path, colours: list[str]) -> None:
    """Write a video that shows the ball for one second in each of `colours`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rows, columns = np.mgrid[:_SIDE, :_SIDE]
    with av.open(str(path), "w") as container:
        stream: Any = container.add_stream("libvpx-vp9", rate=_FPS, options=_FAST_ENCODING)
        stream.width = stream.height = _SIDE
        for frame in range(len(colours) * _FPS):
            centre = _SIDE / 2 + _SIDE / 5 * np.sin(frame / 5)
            picture = np.full((_SIDE, _SIDE, 3), 30, np.uint8)
            ball = np.hypot(rows - _SIDE / 2, columns - centre) < _RADIUS
            picture[ball] = COLOURS[colours[frame // _FPS]]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
