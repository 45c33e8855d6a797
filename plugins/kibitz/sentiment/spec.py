"""From what a user passes as --labeller to a labeller."""

from pathlib import Path

from kibitz.errors import InputError
from kibitz.sentiment.labeller import Labeller
from kibitz.sentiment.linear import LinearLabeller, is_linear_labeller


def load_labeller(spec: str | None) -> Labeller:
    folder = Path(spec or "default").expanduser()
    if not is_linear_labeller(folder):
        raise InputError(folder, "is not a labeller's folder")
    return LinearLabeller.load(folder)
