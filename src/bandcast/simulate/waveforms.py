"""What one burst sends: `count` samples of mean power 1, around zero, `width` cycles per sample wide."""

from collections.abc import Callable

import numpy as np
from scipy import fft

from bandcast.simulate.clutter import gaussian

_MSK_WIDTH = 1.2  # bit rates that hold 99% of its power


def fsk(rng: np.random.Generator, count: int, width: float) -> np.ndarray:
    """Minimum-shift keying of random bits."""
    bit_rate = width / _MSK_WIDTH
    bit = (np.arange(count) * bit_rate).astype(np.int64)
    return turned(np.cumsum((2 * rng.integers(2, size=bit[-1] + 1) - 1)[bit]) * bit_rate / 4)


def noise(rng: np.random.Generator, count: int, width: float) -> np.ndarray:
    """A flat spectrum and a Gaussian envelope, as OFDM has."""
    size = fft.next_fast_len(count)
    inside = np.abs(fft.fftfreq(size)) <= width / 2
    cells = np.zeros(size, np.complex64)
    cells[inside] = gaussian(rng, inside.sum())
    samples = fft.ifft(cells)[:count]
    return samples / np.sqrt(np.mean(np.abs(samples) ** 2))


def tone(rng: np.random.Generator, count: int, width: float) -> np.ndarray:
    return np.ones(count, np.complex64)


def turned(cycles: np.ndarray) -> np.ndarray:
    """exp(2πi·cycles). Dropping whole turns first makes single precision enough."""
    angle = (2 * np.pi * (cycles - np.rint(cycles))).astype(np.float32)
    return np.column_stack([np.cos(angle), np.sin(angle)]).view(np.complex64)[:, 0]


WAVEFORMS: dict[str, Callable[[np.random.Generator, int, float], np.ndarray]] = {
    "fsk": fsk,
    "noise": noise,
    "tone": tone,
}
