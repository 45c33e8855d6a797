"""This module makes the few numbers that tell one frame encoder from another."""

import numpy as np

_SIZE = 8


def fingerprint_of(values: np.ndarray) -> tuple[float, ...]:
    """Return a few weighted sums of the values. Stored fingerprints depend on the weights."""
    weights = np.cos(np.outer(np.arange(1, _SIZE + 1), np.arange(len(values)) ** 2))
    return tuple(float(f"{total:.5g}") for total in weights @ values.astype(np.float64))


def wave_picture(side: int | None) -> np.ndarray:
    """Return a fixed picture of coloured waves. Stored fingerprints depend on it."""
    rows, columns, colours = np.indices((side or 240, side or 320, 3))
    waves = np.sin(rows * columns / 900 + rows * colours / 17 + 2 * colours)
    return (127.5 + 127 * waves).astype(np.uint8)
