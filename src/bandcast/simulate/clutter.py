"""Clutter: Gaussian noise whose power, the texture, differs between patches of time and frequency."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, special

SHAPES = {"rayleigh": 2.0, "weibull": 1.2, "k": 1.0}
PATCH_SAMPLES, PATCHES_ACROSS = 2048, 32
_FRAME = 512


def texture(rng: np.random.Generator, law: str, shape: float, size: tuple[int, ...]) -> np.ndarray:
    """Powers of mean 1. Complex Gaussian noise of these powers has amplitudes that follow `law`."""
    if law == "k":
        return rng.gamma(shape, 1 / shape, size)
    if law == "rayleigh" or shape == 2:
        return np.ones(size)
    # An exponential over a positive stable variable of index a exceeds x with chance exp(-x^a).
    # Kanter (1975) draws the stable variable.
    a, angle = shape / 2, rng.uniform(1e-9, np.pi, size)
    ratio = (rng.standard_exponential(size) / np.sin((1 - a) * angle)) ** (1 / a - 1)
    return ratio * np.sin(angle) ** (1 / a) / np.sin(a * angle) / special.gamma(1 + 1 / a)


def gaussian(rng: np.random.Generator, *size: int) -> np.ndarray:
    """Complex white noise of power 1."""
    return rng.standard_normal((*size, 2), np.float32).view(np.complex64)[..., 0] * np.float32(0.5**0.5)


@dataclass(frozen=True)
class Clutter:
    """`power` is per Hz, over that of the noise. It is on and off in turn, each for `on_samples`."""

    law: str
    shape: float
    power: float
    share: tuple[float, float]
    on_samples: float

    def block(self, rng: np.random.Generator, first: int, count: int) -> np.ndarray:
        """`count` samples, and half a frame more that overlaps the next block."""
        half = _FRAME // 2
        frames, per_patch = count // half, PATCH_SAMPLES // half
        power = self.power * texture(rng, self.law, self.shape, (frames // per_patch, PATCHES_ACROSS))
        power = power.repeat(per_patch, 0).repeat(_FRAME // PATCHES_ACROSS, 1)
        place = (np.arange(_FRAME) + 0.5) / _FRAME
        power *= (self.share[0] <= place) & (place < self.share[1])
        power *= ((first + half * np.arange(1, frames + 1)) // self.on_samples % 2 == 0)[:, None]
        cells = gaussian(rng, frames, _FRAME) * np.sqrt(fft.ifftshift(power, 1), dtype=np.float32)
        # The squares of overlapping sine windows add up to one, so the power stays even.
        pieces = fft.ifft(cells, norm="ortho") * np.sin(np.pi * place, dtype=np.float32)
        samples = np.zeros(count + half, np.complex64)
        samples[:-half] += pieces[:, :half].ravel()
        samples[half:] += pieces[:, half:].ravel()
        return samples
