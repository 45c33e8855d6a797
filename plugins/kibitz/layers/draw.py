"""What a model needs to draw its latents from the prior."""

from dataclasses import dataclass

from torch import Tensor

from kibitz.layers.noise import Noise
from kibitz.layers.rows import Rows


@dataclass(frozen=True)
class Draw(Rows):
    """One draw of the latents for each row."""

    noise: Noise
    temperature: float = 1.0
    sentiment: Tensor | None = None  # [rows]
    held: str | None = None  # a level whose noise all the draws for one context share
    held_noise: Noise | None = None
    steering: float | None = None  # how hard to steer words to the sentiment; None in scoring

    def normal(self, size: int, level: str = "", step: int = 0) -> Tensor:
        """[rows, size] noise for `Gaussian.sample`, independent for each level and step."""
        noise = self.held_noise if self.held_noise and level == self.held else self.noise
        return noise.fork(level).fork(step).normal(size) * self.temperature
