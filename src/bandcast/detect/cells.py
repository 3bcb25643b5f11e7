"""CFAR on a spectrogram whose cells are pooled into many shapes, so that one of them fits any burst."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from bandcast import stft
from bandcast.detect.cfar.window import Window
from bandcast.errors import BandcastError
from bandcast.jit import kernel
from bandcast.lanes import columns, load, repeated, store

_AXES = "frequency", "time", "both"
_POOLS = {2: (4, 16, 64, 256, 1024), 8: (1, 4, 16, 64, 256), 32: (1, 4, 16), 128: (1, 4)}  # frames: bins


@dataclass(frozen=True)
class CellTest:
    """A CFAR test on frames from `stft.power`. Each pooled noise cell alarms at `pfa` on each axis."""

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

    def seeds(self, pools: dict[tuple[int, int], np.ndarray], floor: float, size: int) -> np.ndarray:
        """The alarms as rows of first frame, frames, first bin, bins and level, the most telling first."""
        places = []
        for (frames, bins), pooled in pools.items():
            cells = frames * bins
            if self.along == "time":
                alarms = np.zeros(pooled.shape, bool)
            else:
                alarms = self.hits(pooled, frames, bins, along="frequency")
            if self.along == "time" or (self.along == "both" and cells >= 128):
                alarms |= self.hits(pooled, frames, bins, along="time")
            if self.along != "frequency":  # for bursts that fill the windows, or that crowd each other
                least = 2 if 16 * bins >= size and cells >= 512 else 3
                alarms |= pooled > np.float32(floor * max(least, _rare(frames, bins, self.pfa)))
            places.append(np.flatnonzero(alarms))
        seeds, weight, done = np.empty((total := sum(map(len, places)), 5)), np.empty(total), 0
        for ((frames, bins), pooled), where in zip(pools.items(), places, strict=True):
            if len(where):
                _describe(pooled, frames, bins, floor, where, seeds[done:], weight[done:])
                done += len(where)
        return seeds.take(np.argsort(weight), axis=0)


@kernel()
def _describe(
    pooled: np.ndarray,
    frames: int,
    bins: int,
    floor: float,
    where: np.ndarray,
    seeds: np.ndarray,
    weight: np.ndarray,
) -> None:
    """A row of `seeds` for each alarm, and a weight that is lowest for the most telling."""
    size = np.sqrt(np.sqrt(min(frames * bins, 32)))
    for i in range(len(where)):
        row, column = divmod(where[i], pooled.shape[1])
        seeds[i, 0], seeds[i, 1], seeds[i, 2], seeds[i, 3] = row * frames, frames, column * bins, bins
        seeds[i, 4] = pooled[row, column]
        weight[i] = (floor - seeds[i, 4]) * size


def pool(power: np.ndarray, room: np.ndarray) -> dict[tuple[int, int], np.ndarray]:
    """The means for each (frames, bins). They are kept in `room`, which is flat and as large as `power`."""
    pools = {}
    for frames, widths in _POOLS.items():
        for bins in widths:
            if 8 * bins <= power.shape[1]:
                shape = len(power) // frames, power.shape[1] // bins
                pools[frames, bins], room = (
                    room[: shape[0] * shape[1]].reshape(shape),
                    room[shape[0] * shape[1] :],
                )
    _finest(power, pools[2, 4], pools[8, 1], np.zeros(power.shape[1] + 8, np.float32))
    for (frames, bins), out in pools.items():
        if bins > 1 and (frames, bins) != (2, 4):
            _mean_of_fours(pools[frames, bins // 4].reshape(-1), out.reshape(-1))
        elif frames > 8:
            _mean_of_rows(pools[frames // 4, 1], out)
    return {shape: means for shape, means in pools.items() if len(means)}


@kernel()
def _finest(power: np.ndarray, two_by_four: np.ndarray, eight_by_one: np.ndarray, pair: np.ndarray) -> None:
    """Both pools in one pass, since reading the spectrogram takes longer than adding."""
    size = power.shape[1]
    for row in range(len(two_by_four)):
        for i in range(0, size, 8):
            store(
                pair,
                i,
                (load(power, 2 * row * size + i) + load(power, (2 * row + 1) * size + i)) * repeated(0.5),
            )
        _mean_of_fours(pair, two_by_four[row])
        if row // 4 < len(eight_by_one):
            for i in range(row // 4 * size, (row // 4 + 1) * size, 8):
                before = load(eight_by_one, i) if row % 4 else repeated(0.0)
                store(eight_by_one, i, before + load(pair, i - row // 4 * size) * repeated(0.25))


@kernel()
def _mean_of_rows(rows: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        for i in range(out.shape[1]):
            out[row, i] = (
                rows[4 * row, i] + rows[4 * row + 1, i] + rows[4 * row + 2, i] + rows[4 * row + 3, i]
            ) / np.float32(4)


@kernel()
def _mean_of_fours(cells: np.ndarray, out: np.ndarray) -> None:
    """`out` holds a multiple of eight, and four values past the end of `cells` are read."""
    for i in range(0, len(out), 8):
        square = columns(cells, 4 * i, 4)
        store(out, i, (square[0] + square[1] + square[2] + square[3]) * repeated(0.25))


@lru_cache(maxsize=256)
def _window(method: str, pfa: float, frames: int, bins: int, along: str) -> Window:
    """Cells overlap in time and frequency, so a pool is worth fewer of them than it holds."""
    train = 32 if frames * bins <= 2 else 16 if frames * bins <= 8 else 4
    run = (frames, bins * train) if along == "frequency" else (frames * train, bins)
    return Window(method, train, 2, pfa, _tail_worth(frames, bins, pfa), worth(*run) / train)


@lru_cache(maxsize=256)
def _rare(frames: int, bins: int, pfa: float) -> float:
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
