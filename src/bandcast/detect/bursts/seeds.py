"""The CFAR alarms in pooled cells, from which boxes grow."""

import numpy as np
from numba import uint64

from bandcast.detect.bursts.pooling import Pools
from bandcast.detect.cells import CellTest, rare_level
from bandcast.jit import kernel

FRAME, FRAMES, BIN, BINS, LEVEL, WEIGHT = range(6)  # the fields of a seed; the first of its frames and bins
_CHUNK = 32  # cells that are passed over at once if none alarms


def find(test: CellTest, pools: Pools, noise: float, size: int) -> np.ndarray:
    """A row for each alarm in the pools of frames of `size` bins, the most telling first."""
    seeds, n = np.empty((sum(pooled.size for pooled in pools.values()), 6), np.float32), 0
    for (frames, bins), pooled in pools.items():
        cells = frames * bins
        alarms = test.hits(pooled, frames, bins, along="time" if test.along == "time" else "frequency")
        if test.along == "both" and cells >= 128:
            alarms |= test.hits(pooled, frames, bins, along="time")
        limit = np.inf
        if test.along != "frequency":  # for bursts that fill the windows, or that crowd each other
            least = 2 if 16 * bins >= size and cells >= 512 else 3
            limit = noise * max(least, rare_level(frames, bins, test.pfa))
        n = _gather(pooled, np.ascontiguousarray(alarms), np.float32(limit), frames, bins, noise, seeds, n)
    return seeds.take(np.argsort(seeds[:n, WEIGHT]), axis=0)


@kernel(_nrt=False, error_model="numpy")
def _gather(
    pooled: np.ndarray,
    alarms: np.ndarray,
    limit: np.float32,
    frames: int,
    bins: int,
    noise: float,
    seeds: np.ndarray,
    n: int,
) -> int:
    """Add the cells that alarm or pass `limit` to the first `n` seeds, and return the new number."""
    worth = np.sqrt(np.sqrt(min(frames * bins, 32)))
    chunk = min(_CHUNK, pooled.shape[1])
    for row in range(len(pooled)):
        for first in range(0, pooled.shape[1], chunk):
            any_alarm = False
            for i in range(first, first + chunk):  # unsigned, or the loop would not be vectorised
                any_alarm |= alarms[row, uint64(i)] | (pooled[row, uint64(i)] > limit)
            for i in range(first, first + chunk if any_alarm else first):
                if alarms[row, i] or pooled[row, i] > limit:
                    seeds[n, FRAME], seeds[n, FRAMES] = row * frames, frames
                    seeds[n, BIN], seeds[n, BINS] = i * bins, bins
                    seeds[n, LEVEL], seeds[n, WEIGHT] = pooled[row, i], (noise - pooled[row, i]) * worth
                    n += 1
    return n
