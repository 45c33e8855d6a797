"""Livebot (Ma et al., 2019), with or without So-TVAE's sentiment labels."""

import reprlib

from kibitz.formats.benchmarks.folder import SEPARATOR
from kibitz.formats.benchmarks.record import Context, Layout, texts


def _context(value: object, time: int) -> Context:
    """The file lists the comments from the moment outwards, before and after it in turn."""
    if isinstance(value, dict):
        raise ValueError(
            f'"context" is {reprlib.repr(value)}, not comments joined by {SEPARATOR}; '
            "for contexts by second, run `kibitz prepare videoic`"
        )
    listed = value.split(SEPARATOR) if isinstance(value, str) else value
    return [(text, None) for text in texts(listed, "context")]


def _held_out(split: str) -> list[str]:
    return [f"{split}-candidate-skep10.json", f"{split}-candidate.json", f"{split}-context.json"]


LIVEBOT = Layout(
    name="livebot",
    splits=(
        ["train-context-skep10.json", "train-context.json"],
        _held_out("dev"),
        _held_out("test"),
    ),
    dictionary="dicts-30000.json",
    features="res18.pkl",
    first_time=1,
    context=_context,
)
