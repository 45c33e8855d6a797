"""This module gives each row its own random numbers, so that they do not depend on its batch."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from kibitz.core.rows import Rows


@dataclass(frozen=True)
class Noise(Rows):
    """This random generator has one key for each row. A row's numbers depend only on its key."""

    keys: Tensor  # [rows], 64-bit

    def fork(self, name: str | int | Tensor) -> "Noise":
        """Return an independent generator. `name` is one for all rows, or a [rows] tensor."""
        salt = torch.as_tensor(crc32(name.encode()) if isinstance(name, str) else name)
        keys = _scramble(_scramble(self._unsigned()) ^ salt.cpu().numpy().astype(np.uint64))
        return Noise(torch.from_numpy(keys.view(np.int64)).to(self.keys.device))

    def uniform(self, size: int) -> Tensor:
        """Return [rows, size] numbers that are strictly between 0 and 1."""
        bits = _scramble(_scramble(self._unsigned())[:, None] + np.arange(size, dtype=np.uint64))
        steps = torch.from_numpy((bits >> np.uint64(41)).astype(np.float32))
        return ((steps + 0.5) / 2**23).to(self.keys.device)

    def normal(self, size: int) -> Tensor:
        return torch.special.ndtri(self.uniform(size))

    def choice(self, weights: Tensor, count: int = 1) -> Tensor:
        """Draw [rows, count] indices, with replacement, by the [rows, options] weights."""
        cumulative = weights.double().cumsum(-1)
        return torch.searchsorted(cumulative, self.uniform(count) * cumulative[:, -1:])

    def _unsigned(self) -> np.ndarray:
        return self.keys.cpu().numpy().view(np.uint64)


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


def _scramble(keys: np.ndarray) -> np.ndarray:
    """Apply one step of the SplitMix64 hash to unsigned 64-bit integers."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
