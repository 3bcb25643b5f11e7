"""Constant false-alarm rate detection along the last axis of an array of powers."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numba
import numpy as np
from numpy.typing import ArrayLike

from bandcast.detect.cfar import kernels, multipliers
from bandcast.errors import BandcastError, check_count, check_pfa

_BY_MEANS = {"ca": kernels.CA, "go": kernels.GO, "so": kernels.SO}
_OS_QUANTILE = 0.75
_CELLS_PER_THREAD = 1 << 20


def cfar(
    power: ArrayLike,
    method: str = "go",
    *,
    train: int = 16,
    guard: int = 2,
    pfa: float = 1e-4,
    averages: float = 1,
) -> np.ndarray:
    """Test each cell of linear `power` against its neighbours along the last axis, as a bool array like it.

    The `train` cells on each side, beyond `guard` cells, set the threshold. By `method` it is a multiple of
    their mean ("ca"), of the greater ("go") or smaller ("so") of the two sides' means, or of their upper
    quartile ("os"). Independent noise cells, each the mean of `averages` exponential powers, alarm at the
    rate `pfa`, also where the row's end or NaN cells leave fewer to train on.
    """
    window = Window(str(method).lower(), train, guard, pfa, averages)
    values = np.asarray(power)
    if values.ndim == 0 or values.dtype.kind not in "fiu":
        raise BandcastError("cfar takes an array of real powers; for complex samples pass abs(x) ** 2.")
    if np.ma.isMaskedArray(power):
        values = np.where(np.ma.getmaskarray(power), np.nan, values)
    if not values.size:
        return np.zeros(values.shape, bool)
    dtype = np.float32 if values.dtype.kind == "f" and values.itemsize <= 4 else np.float64
    rows = np.ascontiguousarray(values, dtype).reshape(-1, values.shape[-1])
    threads = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return window.detect(rows, threads=threads).reshape(values.shape)


@dataclass(frozen=True)
class Window:
    """A CFAR test. Its thresholds are solved once and kept."""

    method: str
    train: int
    guard: int
    pfa: float
    averages: float = 1
    trained: float | None = None  # the averages that a training cell is worth, if its neighbours overlap it

    def __post_init__(self) -> None:
        if self.method not in (*_BY_MEANS, "os"):
            raise BandcastError(f"The CFAR method is ca, go, so or os, not '{self.method}'.")
        check_count("train", self.train)
        check_count("guard", self.guard, 0)
        check_pfa(self.pfa)
        if not 1 <= self.averages < np.inf:
            raise BandcastError(f"averages must be at least 1, not {self.averages}.")

    def detect(self, rows: np.ndarray, *, threads: int = 1) -> np.ndarray:
        """Test a C-contiguous float32 or float64 (row, cell) array."""
        n, reach = rows.shape[1], self.train + self.guard
        weights = _row_weights(self, min(n, kernels.tile_length(reach) + 2 * reach), rows.dtype)
        hits, odd = self._run(rows, weights, threads)
        holed, at_once = np.flatnonzero(odd), max(_CELLS_PER_THREAD // n, 1)
        for start in range(0, len(holed), at_once):
            part = rows[index := holed[start : start + at_once]]
            if (part < 0).any():
                raise BandcastError(
                    "cfar takes linear power, which is never negative; convert dB with 10 ** (x / 10)."
                )
            seen = ~np.isnan(part)
            filled = part if self.method == "os" else np.where(seen, part, 0)
            patterns = seen[:1] if (seen == seen[0]).all() else seen  # often the same bins are always lost
            hits[index] = seen & self._run(filled, self.weights(patterns, rows.dtype), 1)[0]
        return hits

    def _run(self, rows: np.ndarray, weights: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """The hits, and which rows hold a NaN or negative cell."""
        rows = rows.view()
        rows.flags.writeable = False  # read-only and writable arrays then share one compiled kernel
        # Nothing lies further away than the row is long.
        train, guard = (min(int(cells), rows.shape[1]) for cells in (self.train, self.guard))
        tile = min(kernels.tile_length(self.train + self.guard), rows.shape[1])
        hits, odd = np.empty(rows.shape, bool), np.zeros(len(rows), bool)
        job = kernels.Job(rows, weights, train, guard, tile, hits, odd)

        def work(begin: int, end: int) -> None:
            scratch = kernels.new_scratch(tile, train + guard, rows.dtype)
            if self.method == "os":
                kernels.by_rank(job, begin, end, scratch)
            else:
                kernels.by_means(job, begin, end, scratch, _BY_MEANS[self.method])

        n_tiles = len(rows) * -(-rows.shape[1] // tile)
        threads = min(threads, rows.size // _CELLS_PER_THREAD)
        if threads <= 1:
            work(0, n_tiles)
        else:  # threads that end with the call leave nothing behind to break after a fork
            edges = [n_tiles * i // threads for i in range(threads + 1)]
            with ThreadPoolExecutor(threads - 1) as pool:
                others = pool.map(work, edges[1:-1], edges[2:])
                work(0, edges[1])
                list(others)
        return hits, odd

    def weights(self, seen: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """The kernels' (2, row, cell) weights, for rows in which only the `seen` cells exist."""
        n = seen.shape[1]
        before = np.pad(seen.cumsum(1), [(0, 0), (1, 0)])
        cell, near, far = np.arange(n), self.guard, self.guard + self.train
        left, right = (
            before[:, np.clip(cell + stop, 0, n)] - before[:, np.clip(cell + start, 0, n)]
            for start, stop in [(-far, -near), (near + 1, far + 1)]
        )
        pairs, where = np.unique(left * (n + 1) + right, return_inverse=True)
        left, right = np.divmod(pairs, n + 1)
        solved = np.array(_solved(self, tuple(left.tolist()), tuple(right.tolist())), dtype)
        return np.ascontiguousarray(solved[:, where.reshape(seen.shape)])

    def solve(self, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights for so many training cells on each side. Nothing exceeds a threshold of NaN."""
        blind, n = left + right == 0, np.maximum(left + right, 1)
        noise = self.pfa, self.averages, self.trained
        if self.method == "os":
            n, where = np.unique(n, return_inverse=True)
            rank = np.ceil(_OS_QUANTILE * n)
            return 1 / multipliers.ranked_scale(n, rank, *noise)[where], rank[where]
        if self.method == "ca":
            weight = np.where(blind, np.nan, multipliers.mean_scale(n, *noise) / n)
            return weight, weight
        # The mean of a few cells scatters so much that it would cost more sensitivity than it gives.
        use_left, use_right = 2 * left >= right, 2 * right >= left
        left, right, both = np.maximum(left, 1), np.maximum(right, 1), use_left & use_right
        scale = multipliers.mean_scale(np.maximum(left, right), *noise)
        greatest = self.method == "go"
        scale[both] = multipliers.sided_scale(left[both], right[both], *noise, greatest=greatest)
        scale[blind] = np.nan
        unused = 0 if greatest else np.nan
        return np.where(use_left, scale / left, unused), np.where(use_right, scale / right, unused)


@lru_cache(maxsize=64)
def _solved(window: Window, left: tuple[int, ...], right: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Rows of any length have the same few windows."""
    return window.solve(np.array(left), np.array(right))


@lru_cache(maxsize=64)
def _row_weights(window: Window, n: int, dtype: np.dtype) -> np.ndarray:
    return window.weights(np.ones((1, n), bool), dtype)
