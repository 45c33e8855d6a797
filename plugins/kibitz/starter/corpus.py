"""This module reads the starter's corpus, all of which is model-written.

    # Fixing a lawnmower               opens a scene, with its title if it has one
    > I had the screw a second ago     a line of speech
    = check your pocket                a reaction: + is positive, = neutral and - negative
    @ I passed my driving test!        a post, which is a scene of one beat

A beat is the lines that are said between two runs of reactions, and the reactions that follow.
"""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

DATA = Path(__file__).with_name("data")
_SENTIMENTS = {"-": "negative", "=": "neutral", "+": "positive"}


@dataclass(frozen=True)
class Beat:
    """A Beat is a few spoken lines or a post, with the reactions to it."""

    scene: int
    title: str
    is_post: bool
    lines: list[str] = field(default_factory=list)
    reactions: dict[str, str] = field(default_factory=dict)  # each one's sentiment, by its text


@cache
def read_corpus(name: str) -> list[Beat]:
    """Return the beats of `en`, `zh` or `ja`, or the single lines of `zh-lines` or `ja-lines`."""
    beats: list[Beat] = []
    for row in filter(None, (DATA / f"{name}.txt").read_text("utf-8").split("\n")):
        mark, text = row[0], row[2:]
        if mark in "#@":
            scene, is_post = beats[-1].scene + 1 if beats else 0, mark == "@"
            beats.append(Beat(scene, "" if is_post else text, is_post, [text] * is_post))
        elif mark == ">":
            if (last := beats[-1]).reactions:
                beats.append(Beat(last.scene, last.title, is_post=False))
            beats[-1].lines.append(text)
        else:
            beats[-1].reactions[text] = _SENTIMENTS[mark]
    return beats
