"""This module describes Livebot's files (Ma et al., 2019), with or without So-TVAE's labels."""

import reprlib

from kibitz.formats.benchmarks.folder import SEPARATOR
from kibitz.formats.benchmarks.record import Context, Layout, clean_texts


def _context(value: object, time: int) -> Context:
    """Split the context. The file lists the nearest comments first, earlier and later in turn."""
    if isinstance(value, dict):
        raise ValueError(
            f'"context" is {reprlib.repr(value)}, not comments joined by {SEPARATOR}; '
            "for contexts by second, run `kibitz prepare videoic`"
        )
    listed = value.split(SEPARATOR) if isinstance(value, str) else value
    return [(text, None) for text in clean_texts(listed, "context")]


def _held_out_files(split: str) -> list[str]:
    return [f"{split}-candidate-skep10.json", f"{split}-candidate.json", f"{split}-context.json"]


LIVEBOT = Layout(
    name="livebot",
    splits=(
        ["train-context-skep10.json", "train-context.json"],
        _held_out_files("dev"),
        _held_out_files("test"),
    ),
    dictionary="dicts-30000.json",
    features="res18.pkl",
    first_time=1,
    context=_context,
)
