"""CFAR on the cells of a spectrogram, single or pooled, which the window and the overlap correlate."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from bandcast import stft
from bandcast.detect.cfar.window import Window
from bandcast.errors import BandcastError

_AXES = "frequency", "time", "both"


@dataclass(frozen=True)
class CellTest:
    """A CFAR test on frames from `stft.power`. Each noise cell alarms at the rate `pfa` on each axis.

    `method` is that of `cfar`. `along` is the axis or axes on which `bursts` runs it.
    """

    method: str = "go"
    along: str = "both"
    pfa: float = 1e-6

    def __post_init__(self) -> None:
        Window(self.method, 1, 0, self.pfa)
        if self.along not in _AXES:
            raise BandcastError(f"CFAR runs along frequency, time or both, not '{self.along}'.")

    def hits(self, pooled: np.ndarray, frames: int = 1, bins: int = 1, *, along: str) -> np.ndarray:
        """Test float32 (time, frequency) cells, each the mean of `frames` by `bins`, along one axis."""
        window = _window(self.method, self.pfa, frames, bins, along)
        if along == "frequency":
            return window.detect(pooled)
        return window.detect(np.ascontiguousarray(pooled.T)).T


@lru_cache(maxsize=256)
def _window(method: str, pfa: float, frames: int, bins: int, along: str) -> Window:
    """Cells overlap in time and frequency, so a pool is worth fewer of them than it holds."""
    train = 32 if frames * bins <= 2 else 16 if frames * bins <= 8 else 4
    run = (frames, bins * train) if along == "frequency" else (frames * train, bins)
    return Window(method, train, 2, pfa, _tail_worth(frames, bins, pfa), worth(*run) / train)


@lru_cache(maxsize=256)
def rare_level(frames: int, bins: int, pfa: float) -> float:
    """The multiple of a known floor that noise exceeds a tenth as often as `pfa`."""
    shape = _tail_worth(frames, bins, pfa / 10)
    return special.gammainccinv(shape, pfa / 10) / shape


def _coupling(frames: int, bins: int) -> np.ndarray:
    """The correlation of the complex cells of a small pool."""
    size = 4 * bins + 12
    basis = np.zeros((frames, bins, (frames + 1) * size // 2), complex)
    waves = stft.window(size) * np.exp(2j * np.pi * np.outer(np.arange(bins), np.arange(size)) / size)
    for frame in range(frames):
        basis[frame, :, frame * size // 2 :][:, :size] = waves / np.linalg.norm(waves[0])
    rows = basis.reshape(frames * bins, -1)
    return rows @ rows.conj().T


@lru_cache(maxsize=256)
def worth(frames: int, bins: int) -> float:
    """How many independent cells have a mean that scatters as much as this pool's."""
    near = abs(_coupling(2, 4)[0].reshape(2, 4)) ** 2
    rows, columns = (
        np.maximum(n - np.arange(k), 0) * np.r_[1, [2] * (k - 1)] for n, k in [(frames, 2), (bins, 4)]
    )
    return float((frames * bins) ** 2 / (rows @ near @ columns))


@lru_cache(maxsize=256)
def _tail_worth(frames: int, bins: int, pfa: float) -> float:
    """The same for the rare high values that raise alarms, which are heavier than the scatter suggests."""
    if frames * bins == 1:
        return 1
    small = min(frames, 8), min(bins, 8)  # a larger pool behaves like copies of this one
    copies = worth(frames, bins) / worth(*small)
    shares = np.linalg.eigvalsh(_coupling(*small)) / (small[0] * small[1] * copies)
    # The saddle-point approximation to the tail of a weighted sum of exponentials.
    tilt = np.linspace(0.01, 0.99, 400)[:, None] / shares.max()
    tilted = shares / (1 - tilt * shares)
    level = copies * tilted.sum(1)
    w = np.sqrt(2 * (tilt[:, 0] * level + copies * np.log1p(-tilt * shares).sum(1)))
    u = tilt[:, 0] * np.sqrt(copies * (tilted**2).sum(1))
    rare = min(pfa, 0.05)
    threshold = np.interp(-special.ndtri(rare), w + np.log(u / w) / w, level)
    tried = worth(frames, bins) * np.linspace(1.1, 0.4, 30)
    return max(float(np.interp(threshold, special.gammainccinv(tried, rare) / tried, tried)), 1)
