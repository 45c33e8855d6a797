"""VideoIC (Wang et al., 2020)."""

import re
import reprlib

from kibitz.formats.benchmarks.record import Layout, texts

_SECOND = re.compile(r"-?[0-9]{1,9}")  # a window can start before the video does


def _context(value: object, time: int) -> list[str]:
    """The moment's own second holds the true comments, so it is left out, as the authors do."""
    by_second = value or {}
    if not isinstance(by_second, dict) or not all(map(_SECOND.fullmatch, by_second)):
        raise ValueError(f'"context" is {reprlib.repr(value)}; it must be {{second: [comments]}}')
    seconds = sorted(by_second, key=lambda second: (abs(int(second) - time), int(second)))
    others = [second for second in seconds if int(second) != time]
    return [text for second in others for text in texts(by_second[second], "context")]


VIDEOIC = Layout(
    name="videoic",
    splits=(["train.json"], ["dev.json", "valid.json"], ["test.json"]),
    dictionary="dict.json",
    features="image.pkl",
    first_time=0,
    context=_context,
)
