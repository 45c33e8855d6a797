"""This module gives each row its own random numbers, so that they do not depend on its batch."""

from dataclasses import dataclass
from zlib import crc32

import torch
from torch import Tensor

from kibitz.core.rows import Rows


@dataclass(frozen=True)
class Noise(Rows):
    """This random generator has one key for each row. A row's numbers depend only on its key."""

    keys: Tensor  # [rows], 64-bit

    def fork(self, name: str | int | Tensor) -> "Noise":
        """Return an independent generator. `name` is one for all rows, or a [rows] tensor."""
        salt = crc32(name.encode()) if isinstance(name, str) else name
        return Noise(_scramble(_scramble(self.keys) ^ salt))

    def uniform(self, size: int) -> Tensor:
        """Return [rows, size] numbers that are strictly between 0 and 1."""
        counters = torch.arange(size, device=self.keys.device)
        bits = _scramble(_scramble(self.keys).unsqueeze(1) + counters)
        return (_shifted(bits, 41).float() + 0.5) / 2**23

    def normal(self, size: int) -> Tensor:
        return torch.special.ndtri(self.uniform(size))

    def choice(self, weights: Tensor, count: int = 1) -> Tensor:
        """Draw [rows, count] indices, with replacement, by the [rows, options] weights."""
        cumulative = weights.double().cumsum(-1)
        return torch.searchsorted(cumulative, self.uniform(count) * cumulative[:, -1:])


@dataclass(frozen=True)
class Draw(Rows):
    """A Draw tells a model how to sample each row's latents from the prior."""

    noise: Noise
    temperature: float = 1.0
    sentiment: Tensor | None = None  # [rows]
    held: str | None = None  # a level whose noise all the draws for one context share
    held_noise: Noise | None = None
    steering: float | None = None  # how hard to steer words to the sentiment; None in scoring

    def normal(self, size: int, level: str = "", step: int = 0) -> Tensor:
        """Return [rows, size] noise for `Gaussian.sample`, independent for each level and step."""
        noise = self.held_noise if self.held_noise and level == self.held else self.noise
        return noise.fork(level).fork(step).normal(size) * self.temperature


def _scramble(keys: Tensor) -> Tensor:
    """Apply one step of the SplitMix64 hash. Signed integers wrap around to the same bits."""
    keys = keys + (0x9E3779B97F4A7C15 - 2**64)
    keys = (keys ^ _shifted(keys, 30)) * (0xBF58476D1CE4E5B9 - 2**64)
    keys = (keys ^ _shifted(keys, 27)) * (0x94D049BB133111EB - 2**64)
    return keys ^ _shifted(keys, 31)


def _shifted(keys: Tensor, bits: int) -> Tensor:
    """Shift right as if unsigned, which torch's 64-bit unsigned type cannot do."""
    return (keys >> bits) & (2 ** (64 - bits) - 1)
