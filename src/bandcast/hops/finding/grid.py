"""The channel grid behind measured centres. Channels that were never used leave holes in it."""

from typing import NamedTuple

import numpy as np
from scipy import fft

_MOST_CENTRES = 4000
_MOST_CELLS = 2**20
_MOST_CANDIDATES = 64
_LEAST_FIT = 0.7


class Grid(NamedTuple):
    """Channel k lies at `first_hz + k * spacing_hz`, and takes the centres within `reach_hz` of it."""

    first_hz: float
    spacing_hz: float
    reach_hz: float

    def channel(self, freq_hz: np.ndarray) -> np.ndarray:
        return np.rint((freq_hz - self.first_hz) / self.spacing_hz).astype(np.int64)

    def miss_hz(self, freq_hz: np.ndarray) -> np.ndarray:
        return freq_hz - self.first_hz - self.spacing_hz * self.channel(freq_hz)


def fit(freq_hz: np.ndarray, bandwidth_hz: float, *, chance: float = 0.05) -> Grid | None:
    """The grid that the centres fit most closely. None if scattered channels would, with this `chance`."""
    if len(freq_hz) > _MOST_CENTRES:  # not every n-th, which a periodic sequence could fall in step with
        freq_hz = np.random.default_rng(0).choice(freq_hz, _MOST_CENTRES, replace=False)
    if len(np.unique(groups(freq_hz, bandwidth_hz))) < 3:
        return None
    grids = [_refined(freq_hz, spacing_hz, bandwidth_hz) for spacing_hz in _spacings(freq_hz, bandwidth_hz)]
    if not grids:
        return None
    inside = np.array([np.mean(np.abs(grid.miss_hz(freq_hz)) <= grid.reach_hz) for grid in grids])
    luck = np.array([2 * grid.reach_hz / grid.spacing_hz for grid in grids])
    score = (inside - luck) / (1 - luck)
    # Every fraction of the true spacing fits as well, and catches a few strays by luck.
    least = max(score.max() - 0.02 - 2 * np.sqrt((1 - score.max()) / len(freq_hz)), _LEAST_FIT)
    good = [grid for grid, fits in zip(grids, score >= least, strict=True) if fits]
    best = max(good, key=lambda grid: _sharpness(grid, freq_hz, bandwidth_hz), default=None)
    if best is None or _by_chance(best, freq_hz) > chance:
        return None
    return best._replace(reach_hz=1.4 * best.reach_hz)


def groups(freq_hz: np.ndarray, bandwidth_hz: float) -> np.ndarray:
    """Channel numbers without a grid: in rising order, each taking the centres within 0.6 of a bandwidth."""
    rising, edges, at = np.sort(freq_hz), [], 0
    while at < len(rising):
        edges.append(rising[at])
        at = int(np.searchsorted(rising, rising[at] + 0.6 * bandwidth_hz, side="right"))
    return np.searchsorted(edges, freq_hz, side="right") - 1


def _spacings(freq_hz: np.ndarray, bandwidth_hz: float) -> np.ndarray:
    """The peaks of the centres' periodogram."""
    span_hz = np.ptp(freq_hz)
    cell_hz = max(bandwidth_hz / 16, span_hz / _MOST_CELLS)
    counts = np.bincount(((freq_hz - freq_hz.min()) / cell_hz).astype(np.int64))
    size = fft.next_fast_len(16 * len(counts), real=True)
    height = np.abs(fft.rfft(counts, size))[: size // 6]  # down to spacings of 0.4 bandwidths
    peak = 1 + np.flatnonzero((height[1:-1] > height[:-2]) & (height[1:-1] >= height[2:]))
    peak = peak[size * cell_hz / peak < 0.75 * span_hz]
    return size * cell_hz / peak[np.argsort(-height[peak])[:_MOST_CANDIDATES]]


def _refined(freq_hz: np.ndarray, spacing_hz: float, bandwidth_hz: float) -> Grid:
    low_hz = freq_hz.min()
    turn = np.angle(np.exp(2j * np.pi * (freq_hz - low_hz) / spacing_hz).sum()) / (2 * np.pi)
    grid = Grid(low_hz + turn * spacing_hz, spacing_hz, min(bandwidth_hz / 2, spacing_hz / 4))
    for _ in range(2):
        miss_hz = grid.miss_hz(freq_hz)
        near = np.abs(miss_hz) <= 1.4 * grid.reach_hz
        if len(np.unique(channel := grid.channel(freq_hz[near]))) > 1:
            slope, shift = np.polyfit(channel, miss_hz[near], 1)
            grid = Grid(float(grid.first_hz + shift), float(grid.spacing_hz + slope), grid.reach_hz)
    return grid


def _sharpness(grid: Grid, freq_hz: np.ndarray, bandwidth_hz: float) -> float:
    miss_hz = grid.miss_hz(freq_hz)
    scatter_hz = np.sqrt(np.mean(miss_hz[np.abs(miss_hz) <= grid.reach_hz] ** 2))
    return grid.spacing_hz / np.hypot(scatter_hz, 0.01 * bandwidth_hz)


def _by_chance(grid: Grid, freq_hz: np.ndarray) -> float:
    """Any two channels fit a grid, and a few more fit a fine one."""
    miss_hz = grid.miss_hz(freq_hz)
    near = np.abs(miss_hz) <= grid.reach_hz
    used, own, count = np.unique(grid.channel(freq_hz[near]), return_inverse=True, return_counts=True)
    if len(used) < 3:
        return 1
    slots = np.ptp(used) + 1
    scatter = np.sqrt(12 * np.mean((np.bincount(own, miss_hz[near]) / count) ** 2)) / grid.spacing_hz
    return 0 if len(used) == slots else slots * min(scatter, 1) ** (len(used) - 2)
